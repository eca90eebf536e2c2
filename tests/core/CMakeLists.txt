find_package(hwy CONFIG REQUIRED)

add_library(core_test_support STATIC)
tensorops_unit(core_test_support support support/*.cc)
target_link_libraries(core_test_support PUBLIC tensorops_reference PRIVATE hwy::hwy)
target_compile_options(core_test_support PRIVATE -Og)

tensorops_add_test(
  core_property_test
  SOURCES before_read_test.cc hostile_test.cc property_test.cc whole_update_test.cc
  LIBS core_test_support)
tensorops_add_test(
  core_test
  SOURCES constraints_test.cc exponential_test.cc halves_test.cc memory_pool_test.cc program_test.cc
          random_fill_test.cc refusals_test.cc resize_test.cc scale_test.cc text_test.cc
          thread_pool_test.cc
  LIBS core_test_support)
