#include "hf/core/check/cross_check.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <fmt/format.h>

#include "hf/core/backend/block_pool.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/check/comparison.hpp"

namespace hf {
namespace {

/// A host backend that reuses its memory. The cross-check copies every operand of every call, and would
/// otherwise spend two thirds of its time in page faults.
class Recycler final : public BackendWrapper {
 public:
  using BackendWrapper::BackendWrapper;

  void* allocate(std::size_t bytes) override { return std::memset(pool_.take(bytes), 0, bytes); }
  void release(void* memory) noexcept override { pool_.give_back(memory); }

 private:
  BlockPool pool_{[this](std::size_t bytes) { return inner().allocate(bytes); },
                  [this](void* block) { inner().release(block); }};
};

}  // namespace

CrossCheck::CrossCheck(std::shared_ptr<Backend> subject, std::shared_ptr<Backend> reference)
    : BackendWrapper(std::move(subject)),
      reference_(std::make_shared<Recycler>(std::move(reference))),
      tallies_(std::variant_size_v<Op>) {}

void CrossCheck::set(bool on, const std::vector<std::string>& operations) {
  const std::vector<std::string_view> names = operation_names();
  for (const std::string& name : operations) {
    require(std::ranges::count(names, name) > 0, "there is no operation '{}' to check; there are: {}", name,
            fmt::join(names, ", "));
  }
  for (std::size_t kind = 0; kind < names.size(); ++kind) {
    tallies_[kind].selected = operations.empty() || std::ranges::count(operations, names[kind]) > 0;
  }
  on_ = on;
}

bool CrossCheck::is_clean_run() const {
  return mismatches_ == 0 && std::ranges::any_of(tallies_, [](const Tally& each) { return each.calls > 0; });
}

// Rounding may rightly flip a stop test inside a whole CG step, so its parts are checked one by one.
bool CrossCheck::fuses(const Op& composite) const {
  return !(on_ && std::holds_alternative<op::CgStep>(composite)) && inner().fuses(composite);
}

void CrossCheck::run_side_by_side(Index count, const std::function<void(Index)>& work) {
  on_ ? Backend::run_side_by_side(count, work) : inner().run_side_by_side(count, work);
}

Loop CrossCheck::make_loop(const Tensor& condition, std::function<void()> body) {
  return [this, checked = make_host_loop(condition, body), unchecked = inner().make_loop(condition, body)] {
    (on_ ? checked : unchecked)();
  };
}

void CrossCheck::execute(const Op& op) {
  if (!on_) return inner().run(op);
  Tally& tally = tallies_[op.index()];
  if (tally.selected) return execute_and_compare(op, tally);
  // Waiting here keeps this operation's faults from being blamed on the next one that is checked.
  inner().run(op);
  inner().synchronize();
}

void CrossCheck::execute_and_compare(const Op& op, Tally& tally) {
  const Deviation worst = run_and_compare(op, inner(), reference_);
  ++tally.calls;
  if (worst.share > tally.worst_share) {
    tally.worst_share = worst.share;
    tally.worst_error = std::abs(worst.got - worst.expected);
    tally.its_tolerance = worst.tolerance;
  }
  if (worst.share <= 1) return;
  ++mismatches_;
  throw CheckError(fmt::format(
      "cross-check mismatch in call {} of {}: {}[{}, {}] is {} on the {} and {} in the reference; the "
      "tolerance is {:.3g}",
      tally.calls, describe(op), worst.operand, worst.row, worst.col, worst.got,
      info().device == Device::gpu ? "GPU" : "CPU", worst.expected, worst.tolerance));
}

std::string CrossCheck::report() const {
  std::string table = fmt::format("cross-check of {} against the CPU, unfused in float64: {} mismatch{}\n",
                                  info().description, mismatches_, mismatches_ == 1 ? "" : "es");
  table += fmt::format("  {:<18} {:>9} {:>12} {:>10} {:>7}", "operation", "calls", "worst error", "tolerance",
                       "share");
  const std::vector<std::string_view> names = operation_names();
  for (std::size_t kind = 0; kind < names.size(); ++kind) {
    const Tally& tally = tallies_[kind];
    if (tally.calls == 0) continue;
    const std::string tolerance = tally.worst_share > 0 ? fmt::format("{:.2e}", tally.its_tolerance) : "-";
    table += fmt::format("\n  {:<18} {:>9} {:>12.2e} {:>10} {:>6.1f}%", names[kind], tally.calls,
                         tally.worst_error, tolerance, 100 * tally.worst_share);
  }
  return table;
}

}  // namespace hf
