# Writes the bytes of INPUT to OUTPUT, as the body of a C array.
file(READ ${INPUT} hex HEX)
string(REGEX REPLACE ".." "0x\\0," bytes "${hex}")
file(WRITE ${OUTPUT} "${bytes}\n")
