# What `cmake --install` and CPack give. The programs are the component "runtime"; the libraries,
# headers and CMake package are "development".

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS tensorops-server tensorops-cli COMPONENT runtime)
install(DIRECTORY proto/tensorops DESTINATION ${CMAKE_INSTALL_DATADIR}/tensorops/proto
        COMPONENT runtime)

if(TENSOROPS_PRIVATE_LIBSTDCXX)
  # One run path serves the build folder and the prefix. If CMake had to rewrite it, the built
  # programs would get an empty entry as padding, and so load libraries from the current folder.
  set(from_programs ../${TENSOROPS_PRIVATE_LIBDIR})
  foreach(program tensorops-server tensorops-cli)
    set_property(TARGET ${program} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${from_programs})
    set_target_properties(${program} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                                INSTALL_RPATH_USE_LINK_PATH ON)
    target_link_options(${program} PRIVATE LINKER:--enable-new-dtags)
  endforeach()
  cmake_path(SET folder NORMALIZE ${CMAKE_INSTALL_BINDIR}/${from_programs})
  install(FILES ${TENSOROPS_PRIVATE_LIBSTDCXX} DESTINATION ${folder} RENAME libstdc++.so.6
          COMPONENT runtime)
  install(FILES deploy/libstdc++.copyright TYPE DOC COMPONENT runtime)
  # CMake strips only its own targets, and nine tenths of this file can be debugging information.
  install(CODE "set(strip [[${CMAKE_STRIP}]])\nset(folder [[${folder}]])" CODE [[
    if(CMAKE_INSTALL_DO_STRIP)
      cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
      execute_process(COMMAND ${strip} --strip-unneeded "$ENV{DESTDIR}${folder}/libstdc++.so.6"
                      COMMAND_ERROR_IS_FATAL ANY)
    endif()]] COMPONENT runtime)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
# The headers name each other from the root of the tree, so they get a root of their own.
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/tensorops)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/tensorops)

set(file_sets FILE_SET HEADERS DESTINATION ${headers} FILE_SET generated DESTINATION ${headers})
install(TARGETS tensorops_core EXPORT core ${file_sets})
install(TARGETS tensorops_proto tensorops_client EXPORT client ${file_sets})

install(EXPORT core NAMESPACE tensorops:: DESTINATION ${package})
install(EXPORT client NAMESPACE tensorops:: DESTINATION ${package})
write_basic_package_version_file(tensorops-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/tensorops-config.cmake cmake/Grpc.cmake cmake/Toolchain.cmake
              ${PROJECT_BINARY_DIR}/tensorops-config-version.cmake DESTINATION ${package})

install(FILES deploy/debian/tensorops.service DESTINATION lib/systemd/system
        COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} tensorops runtime /
                                 ${PROJECT_BINARY_DIR} tensorops service /)
set(CPACK_PACKAGE_CONTACT "The tensorops developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "gather, scatter and slice on shared tensors, over gRPC")
set(CPACK_PACKAGE_DESCRIPTION "The server, its systemd unit, the command line and the protocol.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/deploy/debian/postinst
                                       ${PROJECT_SOURCE_DIR}/deploy/debian/prerm)
include(CPack)
