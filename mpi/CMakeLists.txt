# A library of its own, so that a program without ranks needs no MPI.
add_library(hfopt_mpi STATIC transport.cpp)
add_library(hfopt::mpi ALIAS hfopt_mpi)
set_target_properties(hfopt_mpi PROPERTIES EXPORT_NAME mpi)
target_link_libraries(hfopt_mpi PUBLIC hfopt::hfopt MPI::MPI_CXX PRIVATE fmt::fmt)
hfopt_set_flags(hfopt_mpi)
