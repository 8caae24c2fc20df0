#include "cli/ranks.hpp"

#include <cstdio>
#include <cstdlib>

#if HFOPT_WITH_MPI
#include "hf/mpi.hpp"
#endif

namespace hf::cli {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// Starting MPI takes a third of a second, and may fail where it is not set up, so only a launcher's mark
/// calls for it.
bool was_launched() {
  return variable("HFOPT_MPI") != "0" && !(variable("OMPI_COMM_WORLD_SIZE").empty() &&
                                           variable("PMI_SIZE").empty() && variable("PMIX_RANK").empty());
}

}  // namespace

bool Ranks::are_possible() { return HFOPT_WITH_MPI != 0; }

#if HFOPT_WITH_MPI

namespace {

bool has_mpi_started() {
  int has_started = 0;
  MPI_Initialized(&has_started);
  return has_started != 0;
}

}  // namespace

const Group& Ranks::join() {
  if (has_mpi_started() || !was_launched()) return group_;
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
  group_ = mpi_group(MPI_COMM_WORLD);
  // Another MPI's launcher leaves each process believing that it is the only one.
  for (const char* size : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (group_.size() == 1 && !variable(size).empty() && variable(size) != "1")
      throw InputError("the launcher is not of the MPI that this program was built with");
  }
  if (!is_first() && std::freopen("/dev/null", "w", stdout) == nullptr) throw Error("cannot open /dev/null");
  return group_;
}

Ranks::~Ranks() {
  group_ = {};
  if (has_mpi_started()) MPI_Finalize();
}

#else

const Group& Ranks::join() {
  for (const char* size : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (!was_launched() || variable(size).empty() || variable(size) == "1") continue;
    throw InputError(
        "this build has no MPI, so its ranks would each train alone; build it with -DHFOPT_MPI=ON, or set "
        "HFOPT_MPI=0 if that is what you want");
  }
  return group_;
}

Ranks::~Ranks() = default;

#endif

}  // namespace hf::cli
