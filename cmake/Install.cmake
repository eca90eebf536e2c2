# What `cmake --install` and CPack give. The programs are the component "runtime"; the libraries,
# headers and CMake package are "development".

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS tensorops-server tensorops-cli COMPONENT runtime)
install(DIRECTORY proto/tensorops DESTINATION ${CMAKE_INSTALL_DATADIR}/tensorops/proto
        COMPONENT runtime)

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
install(FILES cmake/tensorops-config.cmake cmake/Grpc.cmake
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
