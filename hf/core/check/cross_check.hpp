#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hf/core/backend/backend.hpp"

namespace hf {

/// A backend that runs each operation on the one it wraps and again, in f64, on a reference, and throws
/// CheckError if they differ by more than rounding. Switched off, it only passes calls on.
class CrossCheck : public BackendWrapper {
 public:
  /// The reference must keep its tensors in host memory. It starts switched off.
  CrossCheck(std::shared_ptr<Backend> subject, std::shared_ptr<Backend> reference);

  /// No names means every operation. Throws InputError on an unknown name.
  void set(bool on, const std::vector<std::string>& operations = {});

  /// Whether calls have been checked, and none has failed.
  bool is_clean_run() const;

  std::string report() const;

  bool fuses(const Op& composite) const override;
  void run_side_by_side(Index count, const std::function<void(Index)>& work) override;
  /// Driven from the host while the check is on, since a recorded body cannot be looked into.
  Loop make_loop(const Tensor& condition, std::function<void()> body) override;

 protected:
  void execute(const Op& op) override;

 private:
  /// What is known of one kind of operation.
  struct Tally {
    bool selected = true;
    Index calls = 0;
    double worst_share = 0;  ///< The highest error as a share of its tolerance, and the two themselves.
    double worst_error = 0;
    double its_tolerance = 0;
  };

  void execute_and_compare(const Op& op, Tally& tally);

  std::shared_ptr<Backend> reference_;
  std::vector<Tally> tallies_;
  bool on_ = false;
  Index mismatches_ = 0;
};

}  // namespace hf
