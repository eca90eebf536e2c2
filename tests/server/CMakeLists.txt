tensorops_add_pytest(server_end_to_end .)
tensorops_add_test(store_test SOURCES *_test.cc random_writes.cc simulated_disk.cc test_store.cc
                   LIBS tensorops::store)
target_compile_definitions(store_test PRIVATE
                           TENSOROPS_FORMAT1_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/format1")

add_library(visible_synchronization OBJECT EXCLUDE_FROM_ALL visible_synchronization.cc)
target_link_libraries(visible_synchronization PUBLIC tensorops::core)
if(TENSOROPS_SANITIZE STREQUAL "thread")
  target_link_libraries(store_test PRIVATE visible_synchronization)
endif()
