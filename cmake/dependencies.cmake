# Finds the libraries, or says in one message how to get all that are missing.

include(${CMAKE_CURRENT_LIST_DIR}/plain_libraries.cmake)

# The arguments after the Debian package's name are find_package's.
macro(hfopt_find debian_package name)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND hfopt_missing ${debian_package})
  endif()
endmacro()

macro(hfopt_find_all)
  set(hfopt_missing "")
  # Eigen's package refuses any request for another major version, so its version is checked below.
  hfopt_find(libeigen3-dev Eigen3 CONFIG)
  hfopt_find(libfmt-dev fmt 8 CONFIG)
  hfopt_find(nlohmann-json3-dev nlohmann_json 3.10 CONFIG)
  hfopt_find(zlib1g-dev ZLIB)
  hfopt_find_plain_libraries()
  find_path(HFOPT_TOML_INCLUDE_DIR toml++/toml.h)
  if(NOT HFOPT_TOML_INCLUDE_DIR)
    list(APPEND hfopt_missing libtomlplusplus-dev)
  endif()
  if(HFOPT_COMMAND OR HFOPT_TESTS)
    # Static, so that the programs run on machines without Boost.
    set(Boost_USE_STATIC_LIBS ON)
    hfopt_find(libboost-program-options-dev Boost 1.74 CONFIG COMPONENTS program_options)
  endif()
  if(HFOPT_TESTS)
    hfopt_find(doctest-dev doctest 2.4.8 CONFIG)
  endif()
endmacro()

set(hfopt_unpacked ${PROJECT_BINARY_DIR}/packages)
if(HFOPT_UNPACK_PACKAGES)
  list(APPEND CMAKE_PREFIX_PATH ${hfopt_unpacked}/usr)
endif()
hfopt_find_all()
if(hfopt_missing AND HFOPT_UNPACK_PACKAGES)
  execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/unpack-packages ${hfopt_unpacked} ${hfopt_missing})
  hfopt_find_all()
endif()
if(hfopt_missing)
  list(JOIN hfopt_missing " " hfopt_missing)
  message(FATAL_ERROR "hfopt needs some libraries. On Debian or Ubuntu, install them with:\n"
    "  sudo apt-get install ${hfopt_missing}\n"
    "or pass -DHFOPT_UNPACK_PACKAGES=ON. Elsewhere, install their like, and add their folder to CMAKE_PREFIX_PATH.")
endif()
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "hfopt needs Eigen 3.4 or newer, but found ${Eigen3_VERSION}")
endif()
find_package(Threads REQUIRED)
