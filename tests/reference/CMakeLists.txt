add_library(tensorops_reference STATIC)
tensorops_unit(tensorops_reference reference *.cc)
target_link_libraries(tensorops_reference PUBLIC tensorops::core)
target_compile_options(tensorops_reference PRIVATE $<$<CONFIG:Release>:-O1>)
