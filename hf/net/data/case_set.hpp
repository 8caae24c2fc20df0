#pragma once

#include <functional>

#include "hf/core/base/random.hpp"
#include "hf/core/ranks/communicator.hpp"
#include "hf/net/data/memory_plan.hpp"
#include "hf/net/sweep/batch.hpp"

namespace hf {

/// What a data set shares with every choice among its cases.
struct CaseOrigin {
  Backend& backend;
  Communicator& communicator;
  Index most_chunk_rows = 0;  ///< As in MemoryPlan.
  BatchForm form{};
  Index cases = 0, own_cases = 0;
  // Of the first term's targets and rows that count.
  Index targets = 0;
  double mean_weight = 1;
  // Scratch.
  Batch passing{};  ///< For the cases that are not kept.
  Buffer case_numbers{};

  /// How many cases are brought to the backend in one go.
  Index cases_at_once() const;
};

/// Cases in an order that all ranks know, of which this rank has an interval. It keeps its own in backend
/// memory, always at the same addresses, or else fetches them again at each pass.
class CaseSet : Immovable {
 public:
  /// `first_row` is among those of all ranks.
  using Visit = std::function<void(const Rows& rows, Index first_row)>;

  virtual ~CaseSet() = default;

  const std::shared_ptr<CaseOrigin>& origin() const { return origin_; }
  Communicator& ranks() const { return origin_->communicator; }
  Index steps() const { return origin_->form.steps(); }
  /// On all ranks.
  Index count() const { return count_; }
  /// What turns a sum over the own cases into this rank's part of the mean over all.
  double per_case() const { return 1 / static_cast<double>(count_); }
  virtual Interval own() const { return own_; }
  /// This rank's rows, or one case's if it has none. For a random sample, a bound that is exceeded once in
  /// 10^8 draws.
  Index most_rows() const { return std::max<Index>(capacity_, 1) * steps(); }
  /// Whether it has the memory to keep that many.
  bool can_keep() const { return storage().capacity() > 0; }
  /// Null unless the own cases are in backend memory.
  const Batch* kept() const {
    return can_keep() && own().count <= storage().capacity() ? &storage() : nullptr;
  }
  virtual const Batch& storage() const { return kept_; }

  /// Takes the own cases in order. The rows last until the next visit, unless they are kept. With memory in
  /// the net, `chunk_rows` must be a multiple of the steps.
  void for_each_chunk(Index chunk_rows, const Visit& visit) const;

  /// Puts the own cases at those positions into parts that are just large enough.
  void fetch(std::vector<Index> positions, const std::vector<Tensor>& parts) const;
  /// Gives every rank the cases at those positions, whoever has them. The batch must be just large enough.
  void collect(const std::vector<Index>& positions, Batch& batch) const;

 protected:
  explicit CaseSet(std::shared_ptr<CaseOrigin> origin) : origin_(std::move(origin)) {}

  /// As `fetch`, from wherever the cases come.
  virtual void load(std::vector<Index> positions, const std::vector<Tensor>& parts) const = 0;

  std::shared_ptr<CaseOrigin> origin_;
  Index count_ = 0;
  Interval own_;
  Index capacity_ = 0;
  Batch kept_;
};

/// A choice among another set's cases, which must outlive it. A choice of all of them copies nothing.
class Sample final : public CaseSet {
 public:
  /// A changing choice of that many, or of all if there are no more. It keeps them if the budget allows.
  Sample(const CaseSet& source, Index count, MemoryPlan& plan);
  /// A fixed choice.
  Sample(const CaseSet& source, Selection chosen, MemoryPlan& plan);

  bool is_whole() const { return count_ == source_.count(); }
  Interval own() const override { return is_whole() ? source_.own() : own_; }
  const Batch& storage() const override { return is_whole() ? source_.storage() : kept_; }

  /// The choice depends on the two arguments, and not on how the cases are spread over the ranks.
  void draw(std::uint64_t seed, std::uint64_t stream);

 private:
  void reserve(Index capacity, MemoryPlan& plan);
  void take(Selection chosen);
  void load(std::vector<Index> positions, const std::vector<Tensor>& parts) const override;

  const CaseSet& source_;
  Selection chosen_;
};

}  // namespace hf
