find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN hfopt
  bindings/arrays.cpp bindings/convert.cpp bindings/custom_parts.cpp bindings/equations.cpp bindings/model.cpp
  bindings/module.cpp bindings/network.cpp bindings/problems.cpp bindings/stepper.cpp bindings/training_watch.cpp)
target_link_libraries(_core PRIVATE hfopt::hfopt fmt::fmt)
# PyTorch brings its own CUDA runtime and its own Eigen, and neither must meet ours.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_core PROPERTIES UNITY_BUILD ON)
# It includes conversions of containers that the other files must not pick up.
set_source_files_properties(bindings/equations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
hfopt_set_flags(_core)

if(SKBUILD)
  set(programs _core)
  if(TARGET hfopt_cli)
    list(APPEND programs hfopt_cli)
  endif()
  # PyTorch needs the cuBLAS that pip installed for it, and a process has only one, so that one comes first.
  set_target_properties(${programs} PROPERTIES
    INSTALL_RPATH "$ORIGIN;$ORIGIN/../nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib;$ORIGIN/../nvidia/cublas/lib")
  install(TARGETS ${programs} DESTINATION hfopt)

  # Few machines have the same versions of these, so the wheel brings them.
  install(CODE [[
    file(GET_RUNTIME_DEPENDENCIES MODULES "$<TARGET_FILE:_core>" RESOLVED_DEPENDENCIES_VAR libraries
      PRE_INCLUDE_REGEXES "^lib(fmt|minizip|utf8proc)" PRE_EXCLUDE_REGEXES ".")
    foreach(library IN LISTS libraries)
      cmake_path(GET library FILENAME name)
      file(REAL_PATH "${library}" library)
      file(INSTALL "${library}" DESTINATION "${CMAKE_INSTALL_PREFIX}/hfopt" RENAME "${name}")
    endforeach()]])
endif()
