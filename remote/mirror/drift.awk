# Reads an imprint and a listing. Prints "+" before each record that only the listing has, and "-" for the imprint.
# In an imprint, a later record of a path replaces an earlier one, and "gone" also undoes all that was under it.
# With `old` set to the imprint's name, both come as grep prints them: each line after its file's name and a colon.

function is_under_gone(name,  folder) {
  for (folder = name; sub("/[^/]*$", "", folder);) if (folder in gone && gone[folder] > at[name]) return 1
  return 0
}

old != "" {
  is_old = index(head, old ":") == 1
  sub(/^[^:]*:/, "", head)
}

# A folder's size and times only echo what is in it.
substr(head, 1, 1) == "d" {
  split(head, field, " ")
  head = field[1] " " field[2] " 0 0"
}

old != "" ? is_old : FILENAME == ARGV[1] {
  if (head == "gone") {
    gone[path] = NR
    delete before[path]
  } else {
    before[path] = head
    at[path] = NR
  }
  next
}

{
  if (path in before && before[path] == head) delete before[path]
  else print "+" head "\t" path "//"
}

END { for (path in before) if (!is_under_gone(path)) print "-" before[path] "\t" path "//" }
