#include "hf/core/team.hpp"

#include <algorithm>

#include "hf/core/backend_access.hpp"
#include "hf/core/factories.hpp"
#include "hf/core/require.hpp"

namespace hf {
namespace {

/// What keeps a failure's type, and so the command's exit status, the same on all ranks.
enum class Kind { other, input, device, check };

struct Failure {
  Kind kind = Kind::other;
  std::string message;
};

Failure present_failure() {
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

std::exception_ptr exception_for(const Failure& failure) {
  switch (failure.kind) {
    case Kind::input: return std::make_exception_ptr(InputError(failure.message));
    case Kind::device: return std::make_exception_ptr(DeviceError(failure.message));
    case Kind::check: return std::make_exception_ptr(CheckError(failure.message));
    default: return std::make_exception_ptr(Error(failure.message));
  }
}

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

Team::Team(std::unique_ptr<Transport> transport)
    : transport_(std::move(transport)), place_(transport_->place()) {}

Team& Team::of(const Group& group) {
  static Team alone;  // It never changes, so threads can share it.
  return group.team_ ? *group.team_ : alone;
}

Interval Team::share_of(Index count) const {
  const Index first = count * place_.rank / place_.size;
  return {first, count * (place_.rank + 1) / place_.size - first};
}

void Team::run_together(const std::function<void()>& work) {
  if (is_alone()) return work();
  try {
    work();
  } catch (...) {
    if (std::current_exception() == known_failure_) throw;
    const auto [kind, message] = present_failure();
    hear_of_failure(exchange({Errand::failure, std::ssize(message), static_cast<double>(kind)}), message);
    known_failure_ = std::current_exception();
    throw;
  }
  roll_call({Errand::end});
}

std::vector<Team::Call> Team::exchange(const Call& own) {
  std::vector<Call> calls(place_.size);
  or_abort([&] {
    transport_->gather(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(calls)));
  });
  return calls;
}

std::vector<Team::Call> Team::roll_call(const Call& own) {
  if (is_alone()) return {own};
  std::vector<Call> calls = exchange(own);
  if (std::ranges::count(calls, Errand::failure, &Call::errand) > 0)
    std::rethrow_exception(known_failure_ = hear_of_failure(calls, {}));
  const auto stray = std::ranges::find_if(
      calls, [&](const Call& call) { return call.errand != calls[0].errand || call.size != calls[0].size; });
  if (stray == calls.end()) return calls;
  std::rethrow_exception(
      known_failure_ = std::make_exception_ptr(InputError(fmt::format(
          "ranks 0 and {} have lost step; make the same calls on every rank, with the same net and options",
          stray - calls.begin()))));
}

std::exception_ptr Team::hear_of_failure(const std::vector<Call>& calls, std::string message) {
  Index longest = 0;
  for (const Call& call : calls) longest = std::max(longest, call.errand == Errand::failure ? call.size : 0);
  const std::vector<std::string> messages =
      or_abort([&] { return gather_padded(*transport_, place_.size, std::move(message), longest); });
  const auto rank = std::ranges::find(calls, Errand::failure, &Call::errand) - calls.begin();
  return exception_for({static_cast<Kind>(static_cast<int>(calls[rank].value)),
                        fmt::format("rank {}: {}", rank, messages[rank])});
}

void Team::abort(const std::exception& error) {
  transport_->abort(fmt::format("rank {}: {}", place_.rank, error.what()));
  std::terminate();  // Compilers do not trust [[noreturn]] on a virtual function.
}

void Team::gather_bytes(std::span<const std::byte> own, std::span<std::byte> all) {
  if (is_alone()) return;
  roll_call({Errand::gather, std::ssize(own)});
  or_abort([&] { transport_->gather(own, all); });
}

std::vector<std::string> Team::gather(const std::string& own) {
  if (is_alone()) return {own};
  const Index longest = std::ranges::max(gather(std::ssize(own)));
  return or_abort([&] { return gather_padded(*transport_, place_.size, own, longest); });
}

void Team::require_same(const std::string& own, std::string_view remedy) {
  const std::vector<std::string> all = gather(own);
  for (std::size_t rank = 1; rank < all.size(); ++rank)
    require(all[rank] == all[0], "rank 0 has {}, but rank {} has {}; {}", all[0], rank, all[rank], remedy);
}

double Team::sum(double own) {
  double total = 0;
  for (const Call& call : roll_call({Errand::sum_of_numbers, 1, own})) total += call.value;
  return total;
}

void Team::join(const BackendHandle& backend) {
  if (is_alone()) return;
  require_same(fmt::format("{} in {} math", backend.description(), to_string(backend.math())),
               "give all ranks the same kind of device, math and number of threads");
  if (backend.device() != Device::gpu) return;
  const int own_gpu = BackendAccess::backend(backend).info().gpu_index;
  std::vector<int> gpus = gather(own_gpu);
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
void Team::sum(Backend& backend, const Tensor& buffer) {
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
