#pragma once

// Training on several ranks (docs/scaling.md). Link hfopt::mpi.

#include <mpi.h>

#include "hf/hf.hpp"

namespace hf {

/// Every rank of the communicator calls this, after MPI_Init_thread with MPI_THREAD_FUNNELED or more. The
/// group works on a duplicate, so its messages never meet the program's own.
Group mpi_group(MPI_Comm communicator);

}  // namespace hf
