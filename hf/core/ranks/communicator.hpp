#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "hf/api/group.hpp"
#include "hf/core/backend/backend.hpp"
#include "hf/core/base/selection.hpp"
#include "hf/core/ranks/transport.hpp"

namespace hf {

/// An exception in a form that can be sent to another process.
struct Failure {
  /// It keeps the exception's type, and so the command's exit status.
  enum class Kind : std::int64_t { other, input, device, check };

  Kind kind = Kind::other;
  std::string message;

  /// Of the exception that is being handled.
  static Failure present();
  [[noreturn]] void raise() const;
};

/// The inside of a Group: exchanges that every rank makes in the same order. Each begins with a roll call, in
/// which a rank says what it has come for, or that it has failed. So a failure, or ranks that have lost step,
/// become the same exception on all of them, and never a wait without end.
///
/// Calls of `together` nest, and code between them may catch anything. So a failure spoils the innermost one
/// that all ranks are in: until a rank has left that one, its exchanges throw at once, and it leaves by an
/// exception. There the ranks are in step again.
class Communicator {
 public:
  /// This process alone, for which every exchange is nothing.
  Communicator() = default;
  explicit Communicator(std::unique_ptr<Transport> transport);

  static Communicator& of(const Group& group);
  static Group group_over(std::unique_ptr<Transport> transport) {
    return Group(std::make_shared<Communicator>(std::move(transport)));
  }

  /// Even one rank with a transport is not alone, so that it takes the paths that many take.
  bool is_alone() const { return transport_ == nullptr; }
  const Place& place() const { return place_; }
  /// This rank's part of that many things.
  Interval share_of(Index count) const;

  /// As Group::together. Returns what `work` does.
  template <class Work>
  auto together(const Work& work) {
    if constexpr (std::is_void_v<decltype(work())>) {
      run_together(work);
    } else {
      std::optional<decltype(work())> result;
      run_together([&] { result.emplace(work()); });
      return std::move(result).value();
    }
  }

  /// Each rank's value, in the order of the ranks.
  std::vector<std::string> gather(const std::string& own);
  template <class T>
  requires std::is_trivially_copyable_v<T> std::vector<T> gather(const T& own) {
    std::vector<T> all(place_.size, own);
    gather_bytes(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(all)));
    return all;
  }

  /// All ranks' numbers, one rank's after another's.
  std::vector<double> concatenate(std::span<const double> own);

  /// Each rank's value, of only the ranks on this one's machine.
  template <class T>
  std::vector<T> gather_on_machine(const T& own) {
    const std::vector<int> machines = gather(place_.machine);
    std::vector<T> nearby;
    for (int rank = 0; const T& value : gather(own)) {
      if (machines[rank++] == place_.machine) nearby.push_back(value);
    }
    return nearby;
  }

  /// Throws InputError, with the remedy, unless all ranks have the same text.
  void require_same(const std::string& own, std::string_view remedy);
  /// The same for what is too large to show.
  void require_same_digest(std::uint64_t own, std::string_view what, std::string_view remedy);

  double sum(double own);
  bool any(bool own) { return sum(own ? 1 : 0) > 0; }

  /// Comes before sums in that backend's memory. Every rank then repeats the solver's own arithmetic, and
  /// must get the same bits, so it throws InputError unless their devices are alike.
  void join(const BackendHandle& backend);
  /// In place, for a whole Buffer.
  void sum(Backend& backend, const Tensor& buffer);

  /// Returns `work()`, which other ranks wait for inside a transport. If it throws, the job ends.
  template <class Work>
  auto or_abort(const Work& work) {
    try {
      return work();
    } catch (const std::exception& error) {
      abort(error);
    }
  }

 private:
  enum class Errand : std::int64_t { gather, sum_of_numbers, sum_of_tensors, end, failure };

  struct Call {
    Errand errand = Errand::end;
    Index size = 0;
    double value = 0;
    Failure::Kind kind{};
    Index depth = 0;
  };

  void run_together(const std::function<void()>& work);
  /// Throws unless all ranks have come for the same.
  std::vector<Call> roll_call(const Call& own);
  std::vector<Call> exchange(Call own);
  void gather_bytes(std::span<const std::byte> own, std::span<std::byte> all);
  /// After a roll call in which some have failed. `message` is empty on the others.
  void hear_of_failure(const std::vector<Call>& calls, std::string message);
  void note_failure(const std::vector<Call>& calls, Failure failure);
  [[noreturn]] void abort(const std::exception& error);

  std::unique_ptr<Transport> transport_;
  Place place_;
  Index depth_ = 0;         ///< How many calls of `together` this rank is in.
  Index failed_depth_ = 0;  ///< That of the one which `failure_` has spoiled, or 0.
  Failure failure_;
  std::vector<DeviceId> linked_gpus_;
  std::unique_ptr<GpuLink> link_;
  std::vector<std::byte> staged_;  ///< For sums of GPU memory without a link.
};

/// Divides the backend's default memory budget among the ranks that compute on the same device.
void share_memory(Communicator& communicator, const BackendHandle& backend);

}  // namespace hf
