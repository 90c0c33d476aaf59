# join_files FILE... Prints them end to end. GNU's cat takes a buffer for each, and giving every one back to the kernel would
# triple its time on small files. Only glibc reads these variables.
join_files() {
  MALLOC_MMAP_THRESHOLD_=4194304 MALLOC_TRIM_THRESHOLD_=4194304 cat "$@"
}
