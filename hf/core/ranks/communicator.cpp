#include "hf/core/ranks/communicator.hpp"

#include <algorithm>
#include <new>

#include "hf/api/error.hpp"
#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/factories.hpp"
#include "hf/core/base/require.hpp"

namespace hf {
namespace {

/// Texts of different lengths, each of which ends at its first zero.
std::vector<std::string> gather_padded(Transport& transport, int ranks, std::string own, Index longest) {
  own.resize(longest + 1);
  std::string all(own.size() * ranks, '\0');
  transport.gather(std::as_bytes(std::span(own)), std::as_writable_bytes(std::span(all)));
  std::vector<std::string> texts;
  for (std::size_t first = 0; first < all.size(); first += own.size()) texts.emplace_back(&all[first]);
  return texts;
}

}  // namespace

Failure Failure::present() {
  try {
    throw;
  } catch (const InputError& error) {
    return {Kind::input, error.what()};
  } catch (const DeviceError& error) {
    return {Kind::device, error.what()};
  } catch (const CheckError& error) {
    return {Kind::check, error.what()};
  } catch (const std::bad_alloc&) {
    return {Kind::device, "out of memory"};
  } catch (const std::exception& error) {
    return {Kind::other, error.what()};
  } catch (...) {
    return {Kind::other, "an exception of unknown type"};
  }
}

void Failure::raise() const {
  switch (kind) {
    case Kind::input: throw InputError(message);
    case Kind::device: throw DeviceError(message);
    case Kind::check: throw CheckError(message);
    default: throw Error(message);
  }
}

Communicator::Communicator(std::unique_ptr<Transport> transport)
    : transport_(std::move(transport)), place_(transport_->place()) {}

Communicator& Communicator::of(const Group& group) {
  static Communicator alone;  // It never changes, so threads can share it.
  return group.ranks_ ? *group.ranks_ : alone;
}

Interval Communicator::share_of(Index count) const {
  const Index first = count * place_.rank / place_.size;
  return {first, count * (place_.rank + 1) / place_.size - first};
}

void Communicator::run_together(const std::function<void()>& work) {
  if (is_alone()) return work();
  const auto leave = [&] {
    if (depth_-- == failed_depth_) failed_depth_ = 0;
  };
  ++depth_;
  try {
    work();
    roll_call({Errand::end});
  } catch (...) {
    if (failed_depth_ == 0) {
      const Failure own = Failure::present();
      hear_of_failure(
          exchange({.errand = Errand::failure, .size = std::ssize(own.message), .kind = own.kind}),
          own.message);
    }
    leave();
    throw;
  }
  leave();
}

std::vector<Communicator::Call> Communicator::exchange(Call own) {
  own.depth = depth_;
  std::vector<Call> calls(place_.size);
  or_abort([&] {
    transport_->gather(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(calls)));
  });
  return calls;
}

std::vector<Communicator::Call> Communicator::roll_call(const Call& own) {
  if (is_alone()) return {own};
  if (failed_depth_ > 0) failure_.raise();
  std::vector<Call> calls = exchange(own);
  const auto stray = std::ranges::find_if(calls, [&first = calls[0]](const Call& call) {
    return call.errand != first.errand || call.size != first.size || call.depth != first.depth;
  });
  if (stray == calls.end()) return calls;
  if (std::ranges::count(calls, Errand::failure, &Call::errand) > 0) {
    hear_of_failure(calls, {});
  } else {
    note_failure(calls, {Failure::Kind::input,
                         fmt::format("ranks 0 and {} have lost step; make the same calls on every rank, with "
                                     "the same net and options",
                                     stray - calls.begin())});
  }
  failure_.raise();
}

void Communicator::hear_of_failure(const std::vector<Call>& calls, std::string message) {
  Index longest = 0;
  for (const Call& call : calls) longest = std::max(longest, call.errand == Errand::failure ? call.size : 0);
  const std::vector<std::string> messages =
      or_abort([&] { return gather_padded(*transport_, place_.size, std::move(message), longest); });
  const auto rank = std::ranges::find(calls, Errand::failure, &Call::errand) - calls.begin();
  note_failure(calls, {calls[rank].kind, fmt::format("rank {}: {}", rank, messages[rank])});
}

void Communicator::note_failure(const std::vector<Call>& calls, Failure failure) {
  failure_ = std::move(failure);
  const Index shared_depth = std::ranges::min(calls, {}, &Call::depth).depth;
  failed_depth_ = std::min(depth_, std::max<Index>(shared_depth, 1));
}

void Communicator::abort(const std::exception& error) {
  transport_->abort(fmt::format("rank {}: {}", place_.rank, error.what()));
  std::terminate();  // Compilers do not trust [[noreturn]] on a virtual function.
}

void Communicator::gather_bytes(std::span<const std::byte> own, std::span<std::byte> all) {
  if (is_alone()) return;
  roll_call({Errand::gather, std::ssize(own)});
  or_abort([&] { transport_->gather(own, all); });
}

std::vector<std::string> Communicator::gather(const std::string& own) {
  if (is_alone()) return {own};
  const Index longest = std::ranges::max(gather(std::ssize(own)));
  return or_abort([&] { return gather_padded(*transport_, place_.size, own, longest); });
}

std::vector<double> Communicator::concatenate(std::span<const double> own) {
  std::vector<double> padded(own.begin(), own.end());
  if (is_alone()) return padded;
  const std::vector<std::size_t> sizes = gather(own.size());
  padded.resize(std::ranges::max(sizes));
  std::vector<double> each(padded.size() * sizes.size()), all;
  gather_bytes(std::as_bytes(std::span(padded)), std::as_writable_bytes(std::span(each)));
  for (std::size_t rank = 0; rank < sizes.size(); ++rank)
    std::copy_n(each.data() + rank * padded.size(), sizes[rank], std::back_inserter(all));
  return all;
}

void Communicator::require_same(const std::string& own, std::string_view remedy) {
  const std::vector<std::string> all = gather(own);
  for (std::size_t rank = 1; rank < all.size(); ++rank)
    require(all[rank] == all[0], "rank 0 has {}, but rank {} has {}; {}", all[0], rank, all[rank], remedy);
}

void Communicator::require_same_digest(std::uint64_t own, std::string_view what, std::string_view remedy) {
  const std::vector<std::uint64_t> all = gather(own);
  for (std::size_t rank = 1; rank < all.size(); ++rank)
    require(all[rank] == all[0], "ranks 0 and {} hold different {}; {}", rank, what, remedy);
}

double Communicator::sum(double own) {
  double total = 0;
  for (const Call& call : roll_call({Errand::sum_of_numbers, 1, own})) total += call.value;
  return total;
}

void Communicator::join(const BackendHandle& backend) {
  if (is_alone()) return;
  require_same(fmt::format("{} in {} math", backend.description(), to_string(backend.math())),
               "give all ranks the same kind of device, math and number of threads");
  if (backend.device() != Device::gpu) return;
  const BackendInfo& own_gpu = BackendAccess::backend(backend).info();
  std::vector<DeviceId> gpus = gather(own_gpu.id);
  if (gpus == linked_gpus_) return;
  linked_gpus_.clear();
  link_.reset();
  std::string why_none;
  link_ = link_gpus(*this, own_gpu, why_none);
  linked_gpus_ = std::move(gpus);
  if (place_.rank == 0)
    BackendAccess::log(backend,
                       link_ ? "the ranks sum with NCCL" : "the ranks sum through the host: " + why_none);
}

// Whatever can fail comes before the roll call.
void Communicator::sum(Backend& backend, const Tensor& buffer) {
  if (is_alone() || !buffer) return;
  const Index size = buffer.rows == 1 ? buffer.cols : buffer.rows * buffer.stride;
  const Tensor row = buffer.carve(0, 1, size, size);
  const bool is_on_gpu = backend.info().device == Device::gpu, is_staged = is_on_gpu && !link_;
  Tensor summed = row;
  if (is_staged) {
    staged_.resize(std::max(staged_.size(), checked_bytes(1, size, row.dtype)));
    summed.data = staged_.data();
  }
  is_staged ? backend.download(row, summed) : backend.synchronize();
  roll_call({Errand::sum_of_tensors, size * element_size(row.dtype)});
  or_abort([&] {
    if (is_on_gpu && link_) return link_->sum(row, backend.stream());
    transport_->sum(summed);
  });
  if (is_staged) backend.upload(summed, row);
}

}  // namespace hf
