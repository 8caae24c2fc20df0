// The command takes no more of a machine than it is given, and knows when it is one of several ranks.

#include "hf/core/base/machine.hpp"

#include <sched.h>

#include "cli/ranks.hpp"
#include "tests/cli/shell.hpp"

namespace hf::test {
namespace {

/// What `hfopt info` says on a system with those files.
std::string info_on(const std::vector<std::pair<std::string, std::string>>& files) {
  const Folder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root.path(name)).parent_path());
    root.write(name, text);
  }
  return shell("OMP_NUM_THREADS= HFOPT_SYSTEM_ROOT=" + root.path("") + " hfopt info").out;
}

const std::string groups = "sys/fs/cgroup/", own_groups = "proc/self/cgroup";

}  // namespace

TEST_SUITE("host") {
  TEST_CASE("the threads follow the affinity mask, the quota and OMP_NUM_THREADS") {
    const std::string all = "(" + std::to_string(affinity_mask().count()) + " thread";
    check_contains(info_on({{groups + "cpu.max", "max 100000\n"}, {groups + "cpu/cpu.cfs_quota_us", "-1\n"}}),
                   {all});
    check_contains(info_on({{groups + "cpu.max", "50000 100000\n"}}), {"(1 thread"});
    check_contains(info_on({{own_groups, "0::/job/step\n"},
                            {groups + "job/cpu.max", "100000 100000\n"},
                            {groups + "job/step/cpu.max", "900000 100000\n"}}),
                   {"(1 thread"});
    check_contains(info_on({{own_groups, "3:cpu,cpuacct:/job\n"},
                            {groups + "cpu/job/cpu.cfs_quota_us", "20000\n"},
                            {groups + "cpu/job/cpu.cfs_period_us", "20000\n"}}),
                   {"(1 thread"});
    check_contains(shell("OMP_NUM_THREADS= taskset -c " + std::to_string(sched_getcpu()) + " hfopt info").out,
                   {"(1 thread"});
    check_contains(shell("OMP_NUM_THREADS=3 hfopt info").out, {"(3 threads"});
  }

  TEST_CASE("the memory is the tightest limit on the process's own path") {
    check_contains(info_on({{own_groups, "0::/slurm/job:7/step\n"},
                            {groups + "slurm/memory.max", "900000000\n"},
                            {groups + "slurm/job:7/memory.max", "300000000\n"},
                            {groups + "slurm/job:7/step/memory.max", "max\n"},
                            {groups + "slurm/other/memory.max", "1000\n"}}),
                   {"memory: 0.3 GB"});
    check_contains(info_on({{own_groups, "5:pids:/other\n4:memory:/slurm/job\n0::/\n"},
                            {groups + "memory/memory.limit_in_bytes", "9223372036854771712\n"},
                            {groups + "memory/other/memory.limit_in_bytes", "1000\n"},
                            {groups + "memory/slurm/job/memory.limit_in_bytes", "200000000\n"}}),
                   {"memory: 0.2 GB"});
  }

  TEST_CASE("more threads than cores give the same bits, whichever of them turn up") {
    const std::string run = "hfopt train " + bundled_table + " --updates 3 --threads 4 --json" + on_device();
    CHECK(Json::parse(shell("taskset -c " + std::to_string(sched_getcpu()) + " " + run).out).at("train") ==
          Json::parse(shell(run).out).at("train"));
  }

  TEST_CASE("under srun, ranks that would each train alone are refused, but a batch script runs") {
    const std::string run = " hfopt " + quick + on_device();
    std::vector<std::string> launches{"SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4",
                                      "SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_STEP_ID=0", "SLURM_PROCID=2"};
    if (!cli::Ranks::are_possible()) launches.emplace_back("PMIX_RANK=0");
    for (const std::string& variables : launches) {
      const Outcome outcome = shell(variables + run);
      CHECK(outcome.status == 2);
      check_contains(outcome.err, {"would each train alone", "HFOPT_MPI=0"});
      CHECK(shell("HFOPT_MPI=0 " + variables + run).status == 0);
    }
    for (const char* alone :
         {"SLURM_NTASKS=4 SLURM_PROCID=0", "SLURM_NTASKS=4 SLURM_STEP_ID=1 SLURM_STEP_NUM_TASKS=1"})
      CHECK(shell(alone + run).status == 0);
  }
}

TEST_CASE("ranks share the cores of their affinity mask" * doctest::test_suite("mpirun")) {
  const std::string on_one_core =
      "taskset -c " + std::to_string(sched_getcpu()) + " hfopt " + quick + " --backend cpu";
  check_contains(
      shell("OMP_NUM_THREADS=8 timeout 100 mpirun --allow-run-as-root --oversubscribe --bind-to none -n 2 " +
            on_one_core)
          .err,
      {"(1 thread", "each of 2 ranks"});
}

}  // namespace hf::test
