#define DOCTEST_CONFIG_IMPLEMENT

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "cli/ranks.hpp"
#include "hf/core/ranks/communicator.hpp"
#include "tests/support/ranks.hpp"

namespace {

/// What CTest is told to report as a skip.
constexpr int skipped = 77;

hf::Device device_under_test = hf::Device::cpu;
bool use_graphs = true;
unsigned tests_selected = 0;
const hf::Group* group_of_launcher = nullptr;

bool is_set(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && !std::string_view(value).empty() && std::string_view(value) != "0";
}

/// Only notes how many tests the filters let through.
struct Counter : doctest::IReporter {
  explicit Counter(const doctest::ContextOptions& /*options*/) {}
  void test_run_end(const doctest::TestRunStats& stats) override {
    tests_selected = stats.numTestCasesPassingFilters;
  }
  void report_query(const doctest::QueryData& /*data*/) override {}
  void test_run_start() override {}
  void test_case_start(const doctest::TestCaseData& /*data*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*data*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*signature*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*data*/) override {}
  void log_message(const doctest::MessageData& /*data*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*data*/) override {}
};

REGISTER_LISTENER("counter", 1, Counter);

}  // namespace

hf::Device hf::test::device() { return device_under_test; }

bool hf::test::graphs_are_allowed() { return use_graphs; }

const hf::Group* hf::test::launched_group() { return group_of_launcher; }

// One test asks for more memory than there is, which AddressSanitizer would otherwise treat as a crash.
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1"; }

int main(int argc, char** argv) {
  const auto has_flag = [&](std::string_view flag) { return std::count(argv, argv + argc, flag) > 0; };
  hf::cli::Ranks ranks;
  if (const hf::Group& group = ranks.join(); !hf::Communicator::of(group).is_alone())
    group_of_launcher = &group;
  use_graphs = !has_flag("--no-graphs");
  if (has_flag("--device=gpu")) {
    device_under_test = hf::Device::gpu;
    try {
      hf::test::backend();
    } catch (const hf::DeviceError& error) {
      const bool required = is_set("HFOPT_REQUIRE_GPU");
      std::printf("%s: %s\n", required ? "FAILED, since HFOPT_REQUIRE_GPU is set" : "skipped", error.what());
      return required ? 1 : skipped;
    }
  }
  doctest::Context context(argc, argv);
  context.addFilter("test-suite-exclude", device_under_test == hf::Device::gpu ? "host" : "gpu");
  if (!is_set("HFOPT_DATA")) context.addFilter("test-suite-exclude", "data");
  if (!hf::cli::Ranks::are_possible()) context.addFilter("test-suite-exclude", "mpirun");
  if (!is_set("HFOPT_HUGE_TESTS")) context.addFilter("test-suite-exclude", "huge");
  const int status = context.run();
  return status == 0 && tests_selected == 0 && !context.shouldExit() ? skipped : status;
}
