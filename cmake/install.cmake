# The relocatable package, and its archive.

include(CMakePackageConfigHelpers)

file(GLOB public_headers CONFIGURE_DEPENDS hf/hf.hpp hf/api/*.hpp)
target_sources(hfopt INTERFACE FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR} FILES ${public_headers})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hfopt)
install(TARGETS hfopt EXPORT hfopt_targets FILE_SET HEADERS)
install(EXPORT hfopt_targets FILE hfopt-targets.cmake NAMESPACE hfopt:: DESTINATION ${package_folder})
if(HFOPT_WITH_MPI)
  install(TARGETS hfopt_mpi EXPORT hfopt_mpi_targets)
  install(FILES hf/mpi.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hf)
  install(EXPORT hfopt_mpi_targets FILE hfopt-mpi-targets.cmake NAMESPACE hfopt:: DESTINATION ${package_folder})
endif()
configure_package_config_file(cmake/hfopt-config.cmake.in hfopt-config.cmake INSTALL_DESTINATION ${package_folder})
# A program written for one release works with every later one.
write_basic_package_version_file(hfopt-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/hfopt-config.cmake ${PROJECT_BINARY_DIR}/hfopt-config-version.cmake
  cmake/plain_libraries.cmake DESTINATION ${package_folder})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hfopt)

if(TARGET hfopt_cli)
  install(TARGETS hfopt_cli)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(name_parts hfopt ${PROJECT_VERSION} ${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR} ${HFOPT_MARCH})
  if(HFOPT_WITH_CUDA)
    list(APPEND name_parts cuda${CUDAToolkit_VERSION_MAJOR})
  endif()
  if(HFOPT_WITH_MPI)
    list(APPEND name_parts mpi)
  endif()
  list(JOIN name_parts - CPACK_PACKAGE_FILE_NAME)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
