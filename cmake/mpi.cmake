# Sets HFOPT_WITH_MPI, and adds tests that run under mpirun.

set(HFOPT_WITH_MPI OFF)
if(HFOPT_MPI STREQUAL "AUTO" OR HFOPT_MPI)
  if(PROJECT_IS_TOP_LEVEL)
    set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Leave out MPI's old C++ interface")
  endif()
  find_package(MPI QUIET COMPONENTS CXX)
  if(MPI_CXX_FOUND)
    set(HFOPT_WITH_MPI ON)
    message(STATUS "hfopt: building for several ranks with MPI ${MPI_CXX_VERSION}")
  elseif(HFOPT_MPI STREQUAL "AUTO")
    message(STATUS "hfopt: building for one rank only (several need MPI, such as Debian's libopenmpi-dev)")
  else()
    message(FATAL_ERROR "HFOPT_MPI is on, but no MPI was found; on Debian or Ubuntu, install libopenmpi-dev")
  endif()
endif()

# The rest is the command. CI runs as root, and on fewer cores than ranks.
function(hfopt_add_ranks_test name ranks)
  add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
    "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;OMPI_MCA_rmaps_base_oversubscribe=1")
endfunction()
