#include "hf/plan/saved_plan.hpp"

#include "hf/core/base/require.hpp"

namespace hf {
namespace {

constexpr std::string_view options_prefix = "options.";

}  // namespace

SavedState record_of_options(Backend& backend, TrainOptions options) {
  SavedState call;
  const Archive state(backend, call, Archive::Mode::write, std::string(options_prefix));
  for_each_field(options, [&]<class T>(const std::string& name, T& value) {
    std::vector<double> numbers;
    if constexpr (std::is_same_v<T, std::uint64_t>) {
      numbers = {static_cast<double>(value >> 32), static_cast<double>(value & 0xFFFF'FFFF)};
    } else if constexpr (std::is_same_v<T, std::vector<ParameterRange>>) {
      for (const auto [first, count] : value)
        numbers.insert(numbers.end(), {static_cast<double>(first), static_cast<double>(count)});
    } else {
      const bool may_change = name.starts_with("max_") || name == "is_resumable" || name == "resumes";
      return may_change ? void() : state(name, value);
    }
    state.numbers(name, numbers);
  });
  return call;
}

// An option that a later release adds is not in the saved run.
void require_same_options(const SavedState& earlier, const SavedState& call) {
  for (const auto& [key, value] : call) {
    const auto known = earlier.find(key);
    require(!key.starts_with(options_prefix) || known == earlier.end() || known->second == value,
            "the run to resume had another `{}`; only the limits can change, unless you begin a new run from "
            "its weights",
            key.substr(std::min(options_prefix.size(), key.size())));
  }
}

void record_cases(Backend& backend, double fingerprint, const SavedState& earlier, SavedState& call) {
  Archive(backend, call, Archive::Mode::write)("cases", fingerprint);
  require(earlier.empty() || (earlier.contains("cases") && earlier.at("cases") == call["cases"]),
          "the run to resume had other data, or held out other cases; give it the same, or begin a new run "
          "from its weights");
  // What the caller noted with the earlier run stays with it.
  for (const auto& entry : earlier) {
    if (entry.first.starts_with("model.")) call.insert(entry);
  }
}

}  // namespace hf
