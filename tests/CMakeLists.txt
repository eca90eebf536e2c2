find_package(GTest CONFIG REQUIRED)
# The system's Python has the packaged NumPy and grpcio, which another one on the path may lack.
find_program(Python_EXECUTABLE python3 HINTS /usr/bin REQUIRED)

set(TENSOROPS_TEST_TIMEOUT 900)

# tensorops_add_test(NAME SOURCES file... LIBS target...) builds and registers a GoogleTest program.
function(tensorops_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBS")
  add_executable(${name})
  tensorops_unit(${name} tests ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBS} GTest::gtest GTest::gtest_main)
  # Test code runs once, so optimising it costs more time than it saves.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT ${TENSOROPS_TEST_TIMEOUT})
endfunction()

# tensorops_add_pytest(NAME PATH [ARGUMENT...]) runs pytest on a file or folder. The tests find the
# binaries in $TENSOROPS_BIN_DIR, and import from tests/ and from the build's python/ folder.
function(tensorops_add_pytest name path)
  cmake_path(ABSOLUTE_PATH path)
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest ${path} ${ARGN}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set(environment
      TENSOROPS_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
      TENSOROPS_SANITIZE=${TENSOROPS_SANITIZE}
      PYTHONPATH=${PROJECT_SOURCE_DIR}/tests:${PROJECT_SOURCE_DIR}:${PROJECT_BINARY_DIR}/python
      PYTHONDONTWRITEBYTECODE=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" LABELS python
                                          TIMEOUT ${TENSOROPS_TEST_TIMEOUT})
endfunction()

add_subdirectory(server)
add_subdirectory(reference)
add_subdirectory(core)
tensorops_add_pytest(docs_test docs)
add_subdirectory(bench)
add_subdirectory(proto)
add_subdirectory(client)
add_subdirectory(fuzz)
