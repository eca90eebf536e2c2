tensorops_add_pytest(server_end_to_end .)
tensorops_add_test(store_test SOURCES store_test.cc LIBS tensorops::store)

add_library(visible_synchronization OBJECT EXCLUDE_FROM_ALL visible_synchronization.cc)
target_link_libraries(visible_synchronization PUBLIC tensorops::core)
if(TENSOROPS_SANITIZE STREQUAL "thread")
  target_link_libraries(store_test PRIVATE visible_synchronization)
endif()
