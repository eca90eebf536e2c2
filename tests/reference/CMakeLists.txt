file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(tensorops_reference STATIC ${sources})
target_link_libraries(tensorops_reference PUBLIC tensorops::core)
target_compile_options(tensorops_reference PRIVATE $<$<CONFIG:Release>:-O1>)
