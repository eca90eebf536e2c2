add_compile_options(-O0)

# Programs that the Python tests run against their servers.
add_executable(lookup-example ${PROJECT_SOURCE_DIR}/examples/cpp/lookup.cc)
add_executable(pipeline-test pipeline_test.cc catalog_test.cc)
target_link_libraries(lookup-example PRIVATE tensorops::client)
target_link_libraries(pipeline-test PRIVATE tensorops::client GTest::gtest GTest::gtest_main)

tensorops_add_pytest(cli_test cli)
tensorops_add_pytest(python_test python)
tensorops_add_pytest(shards_test ../shards)

if(TENSOROPS_SANITIZE MATCHES address)
  # Python is not instrumented, so the runtime must be loaded before it, and it frees little at exit.
  foreach(library IN ITEMS libasan.so libstdc++.so)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${library}
                    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
    string(APPEND preload "${path} ")
  endforeach()
  set_property(TEST cli_test python_test shards_test APPEND
               PROPERTY ENVIRONMENT "LD_PRELOAD=${preload}" ASAN_OPTIONS=detect_leaks=0)
endif()
