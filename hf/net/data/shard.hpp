#pragma once

#include "hf/net/data/case_reader.hpp"
#include "hf/net/data/case_set.hpp"

namespace hf {

/// A user's data set, of which this rank has its own cases. The ranks' cases follow one another.
class Shard final : public CaseSet {
 public:
  /// Checks every value, as CaseReader does, and keeps the cases if the budget allows. Every rank of the
  /// data's group calls this. The layout must be the one around the data's plant, and outlive this, as must
  /// the views.
  Shard(const BackendHandle& backend, const Layout& layout, const CaseSource& source, const std::string& name,
        MemoryPlan& plan);

 private:
  void agree_on_form(const std::string& name);
  std::vector<TermTally> read_all() const;
  void adopt(const std::vector<TermTally>& tallies);
  /// Without parts, it only checks the cases.
  std::vector<TermTally> read(std::span<const Index> cases, const std::vector<Tensor>& parts) const;
  void load(std::vector<Index> positions, const std::vector<Tensor>& parts) const override;

  std::optional<CaseReader> reader_;  ///< Unless this rank has no cases.
  std::optional<Selection> chosen_;
  Index first_case_ = 0;  ///< The number of the reader's first, among those of all ranks.
  std::size_t terms_;
  int threads_;
};

/// A data set with the plan for evaluating a net on it.
struct PlannedCases {
  PlannedCases(const BackendHandle& backend, const Layout& layout, const CaseSource& source)
      : plan(backend, layout), cases(backend, layout, source, "data", plan) {}

  MemoryPlan plan;
  Shard cases;
};

}  // namespace hf
