# Turns each operation's message in operations.proto into the core's struct of the same name.
#
# The core must build where protobuf is not installed, so this reads the file itself. It knows only
# the forms that operations use, and stops at any other line. A test compares what it finds with
# protobuf's descriptors.

# "index_rule" becomes "IndexRule".
function(tensorops_camel_case out text)
  string(REPLACE "_" ";" words ${text})
  set(${out} "")
  foreach(word IN LISTS words)
    string(SUBSTRING ${word} 0 1 first)
    string(SUBSTRING ${word} 1 -1 rest)
    string(TOUPPER ${first} first)
    string(APPEND ${out} ${first}${rest})
  endforeach()
  return(PROPAGATE ${out})
endfunction()

# The lines of a message, without comments. CMake's lists cannot hold ";", "[" or "]".
function(tensorops_message_lines out proto message)
  if(NOT proto MATCHES "\nmessage ${message} {\n(( [^\n]*\n|\n)*)}")
    message(FATAL_ERROR "operations.proto has no message ${message}")
  endif()
  string(REGEX REPLACE "//[^\n]*|[][;]" "" body "${CMAKE_MATCH_1}")
  string(REGEX MATCHALL "[^ \n][^\n]*" ${out} "${body}")
  return(PROPAGATE ${out})
endfunction()

# The declaration of the member that holds a field.
function(tensorops_member out proto repeated type name)
  if(repeated AND type STREQUAL "string")
    set(${out} "Names ${name}")
  elseif(repeated AND type STREQUAL "int64")
    set(${out} "Dims ${name}")
  elseif(repeated)
    message(FATAL_ERROR "operations.proto: ${name} is a list, but not of string or int64")
  elseif(type STREQUAL "string")
    set(${out} "Name ${name}")
  elseif(type MATCHES "^u?int64$")
    set(${out} "${type}_t ${name} = 0")
  elseif(type MATCHES "^(bool|double)$")
    set(${out} "${type} ${name} = {}")
  elseif(proto MATCHES "\nenum ${type} {")
    set(${out} "${type} ${name} = ${type}::kDefault")
  else()
    set(${out} "std::optional<${type}> ${name}")
  endif()
  return(PROPAGATE ${out})
endfunction()

function(tensorops_operation_struct out proto message operation)
  tensorops_message_lines(lines "${proto}" ${message})
  set(members "")
  set(visits "")
  set(operands "")
  set(result_count 0)
  set(results "")
  foreach(line IN LISTS lines)
    if(line MATCHES "^option \\(result\\)")
      math(EXPR result_count "${result_count} + 1")
      set(results ${result_count})
      continue()
    elseif(line MATCHES "^(oneof [a-z_]+ {|})$")
      continue()
    elseif(NOT line MATCHES "^(repeated |optional )?([A-Za-z0-9]+) ([a-z0-9_]+) = [0-9]+( \\(use\\).*)?$")
      message(FATAL_ERROR "operations.proto: cannot read this line of ${message}: ${line}")
    endif()
    set(label "${CMAKE_MATCH_1}")
    set(type ${CMAKE_MATCH_2})
    set(name ${CMAKE_MATCH_3})
    string(COMPARE EQUAL "${label}" "repeated " repeated)
    if(label STREQUAL "optional " AND type STREQUAL "int64")
      set(type int64_t) # It then has a std::optional, as a message does.
    endif()

    if(line MATCHES "part_of[ =:]+\"([a-z_]+)\"")
      set(path ${CMAKE_MATCH_1}.${name})
      tensorops_camel_case(group ${CMAKE_MATCH_1})
      set(member "${group} ${CMAKE_MATCH_1}")
    else()
      set(path ${name})
      tensorops_member(member "${proto}" "${repeated}" ${type} ${name})
    endif()
    string(FIND "${members}" "  ${member};" declared_at)
    if(declared_at EQUAL -1)
      string(APPEND members "  ${member};\n")
    endif()
    string(APPEND visits "    visit(\"${name}\", self.${path});\n")

    if(line MATCHES "gives_results[ =:]+true")
      set(results "${path} ? ${path}->results.size() : 0")
      string(APPEND operands "    signature.elementwise = true;\n")
      continue()
    elseif(NOT type STREQUAL "string")
      continue()
    elseif(line MATCHES "read_in_part[ =:]+true")
      set(use kReadPart)
    elseif(line MATCHES "ROLE_UPDATED")
      set(use kUpdate)
    elseif(line MATCHES "ROLE_SCALAR|optional[ =:]+true" AND NOT repeated)
      set(use kOptional)
    elseif(line MATCHES "ROLE_")
      set(use kRead)
    else()
      message(FATAL_ERROR "operations.proto: ${message}.${name} names a tensor, but has no role")
    endif()
    if(NOT operands AND repeated AND NOT results)
      set(results "${path}.size()")
    endif()
    string(APPEND operands "    signature.Add(\"${name}\", ${path}, Use::${use});\n")
  endforeach()
  if(NOT results)
    set(results 1)
  endif()

  set(${out} "struct ${message} {
${members}
  absl::Status Apply(Frame& frame) const;

  Signature signature() const {
    Signature signature(\"${operation}\", ${results});
${operands}    return signature;
  }

  void ForEachField(this auto& self, auto&& visit) {
${visits}  }
};
")
  return(PROPAGATE ${out})
endfunction()

# Writes the structs, and Operation, which holds any of them in the order of Step's fields.
function(tensorops_write_operations proto_file header)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${proto_file})
  file(READ ${proto_file} proto)
  string(REPLACE "\r" "" proto "${proto}")
  tensorops_message_lines(lines "${proto}" Step)
  set(structs "")
  set(names "")
  foreach(line IN LISTS lines)
    if(line MATCHES "^([A-Z][A-Za-z0-9]*) ([a-z0-9_]+) = ")
      list(APPEND names ${CMAKE_MATCH_1})
      tensorops_operation_struct(struct "${proto}" ${CMAKE_MATCH_1} ${CMAKE_MATCH_2})
      string(APPEND structs "${struct}\n")
    endif()
  endforeach()
  list(JOIN names ", " names)
  file(CONFIGURE OUTPUT ${header} @ONLY CONTENT [[
// Written by cmake/WriteOperations.cmake from operations.proto. See core/ops/operations.h.
@structs@using Operation = std::variant<@names@>;
]])
endfunction()
