#include "cli/ranks.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#if HFOPT_WITH_MPI
#include "hf/mpi.hpp"
#endif

namespace hf::cli {
namespace {

std::optional<long> variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional(std::strtol(value, nullptr, 10));
}

/// What the variables of a launcher say of this process. HFOPT_MPI=0 hides them.
struct Launch {
  bool offers_mpi = false;
  /// How many processes were started, or at least were.
  std::optional<long> size{};
};

Launch find_launch() {
  if (variable("HFOPT_MPI") == 0) return {};
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (variable(name)) return {true, variable(name)};
  }
  // A batch script, which runs once, also has SLURM_NTASKS and a rank of 0. Only srun makes a step.
  std::optional<long> size = variable("SLURM_STEP_NUM_TASKS");
  if (!size && variable("SLURM_STEP_ID")) size = variable("SLURM_NTASKS");
  const long rank = std::max(variable("SLURM_PROCID").value_or(0), variable("PMIX_RANK").value_or(0));
  if (!size && rank > 0) size = rank + 1;
  return {variable("PMIX_RANK") || size > 1, size};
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

// Starting MPI takes a third of a second, and may fail where it is not set up, so only a launcher calls for
// it.
const Group& Ranks::join() {
  const Launch launch = find_launch();
  if (has_mpi_started() || !launch.offers_mpi) return group_;
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
  group_ = mpi_group(MPI_COMM_WORLD);
  if (group_.size() == 1 && launch.size > 1) {
    throw InputError(
        "the launcher is not of the MPI that this program was built with, so its ranks would each train "
        "alone; "
        "use that MPI's mpirun or srun --mpi=pmix, or set HFOPT_MPI=0 if that is what you want");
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
  if (const Launch launch = find_launch(); launch.offers_mpi && launch.size != 1) {
    throw InputError(
        "this build has no MPI, so its ranks would each train alone; build it with -DHFOPT_MPI=ON, or set "
        "HFOPT_MPI=0 if that is what you want");
  }
  return group_;
}

Ranks::~Ranks() = default;

#endif

}  // namespace hf::cli
