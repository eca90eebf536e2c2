# The system's Python has the packaged NumPy, which another one on the path may lack.
find_program(Python_EXECUTABLE python3 HINTS /usr/bin REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(tensorops-python NO_EXTRAS)
tensorops_unit(tensorops-python native native/*.cc)
target_link_libraries(tensorops-python PRIVATE tensorops::client)
target_compile_definitions(tensorops-python PRIVATE TENSOROPS_VERSION="${PROJECT_VERSION}")
# Our copies of the protocol's classes and of libraries must not meet others in the same process.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
target_link_options(tensorops-python PRIVATE LINKER:--version-script=${exports})
set_property(TARGET tensorops-python APPEND PROPERTY LINK_DEPENDS ${exports})

# A process loads one libstdc++.so.6, and NumPy may already have loaded an older one, so the module
# holds its own. The sanitizers need the shared one, to intercept its functions.
if(TENSOROPS_PRIVATE_LIBSTDCXX AND NOT TENSOROPS_SANITIZE)
  target_link_options(tensorops-python PRIVATE -static-libstdc++)
  set_target_properties(tensorops-python PROPERTIES BUILD_RPATH "")
  # pybind11's modules with the same tag pass exceptions to each other, which needs one libstdc++.
  target_compile_definitions(tensorops-python PRIVATE PYBIND11_COMPILER_TYPE="_tensorops")
endif()

# A shared gRPC holds symbols that the loader merges across a process, whatever their versions. It
# crashes once JAX or Arrow has loaded another gRPC, so the module takes a private copy. conda-forge
# has no archives, but its environments hold only one gRPC.
find_package(gRPC CONFIG REQUIRED)
get_target_property(grpc_library gRPC::grpc LOCATION)
cmake_path(GET grpc_library PARENT_PATH folder)
set(archives grpc++ grpc gpr upb address_sorting)
list(TRANSFORM archives REPLACE ".+" "${folder}/lib\\0.a")
if(EXISTS ${folder}/libgrpc.a AND EXISTS ${folder}/libupb.a)
  target_link_libraries(tensorops-python PRIVATE tensorops::proto ${archives})
  target_link_options(tensorops-python PRIVATE LINKER:--as-needed)
endif()

# The build's python/ folder is a working copy of the package.
set(package ${PROJECT_BINARY_DIR}/python/tensorops)
set_target_properties(tensorops-python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY
                                                  ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS tensorops/*.py tensorops/*.pyi tensorops/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

install(TARGETS tensorops-python DESTINATION tensorops COMPONENT python EXCLUDE_FROM_ALL)
