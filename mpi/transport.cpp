#include <algorithm>
#include <array>

#include "hf/core/base/require.hpp"
#include "hf/core/ranks/communicator.hpp"
#include "hf/mpi.hpp"

namespace hf {
namespace {

void check(int status, std::string_view call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(fmt::format("{} failed: {}", call, text.data()));
}

bool mpi_is_running() {
  int has_begun = 0, has_ended = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  return has_begun != 0 && has_ended == 0;
}

class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(MPI_Comm communicator) {
    check(MPI_Comm_dup(communicator, &communicator_), "MPI_Comm_dup");
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(communicator_, &place_.rank);
    MPI_Comm_size(communicator_, &place_.size);
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, place_.rank, MPI_INFO_NULL, &machine),
          "MPI_Comm_split_type");
    MPI_Comm_rank(machine, &place_.local_rank);
    MPI_Allreduce(&place_.rank, &place_.machine, 1, MPI_INT, MPI_MIN, machine);
    MPI_Comm_free(&machine);
  }

  // A group often outlives MPI_Finalize, as a variable of main().
  ~MpiTransport() override {
    if (mpi_is_running()) MPI_Comm_free(&communicator_);
  }

  Place place() const override { return place_; }

  void gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    const int size = static_cast<int>(own.size());
    check(MPI_Allgather(own.data(), size, MPI_BYTE, all.data(), size, MPI_BYTE, communicator_),
          "MPI_Allgather");
  }

  void sum(const Tensor& row) override {
    constexpr Index most_elements = Index{1} << 27;  // MPI counts in int.
    MPI_Datatype type = row.dtype == DType::f32   ? MPI_FLOAT
                        : row.dtype == DType::f64 ? MPI_DOUBLE
                                                  : MPI_INT32_T;
    for (const auto [first, count] : cut({0, row.cols}, most_elements))
      check(MPI_Allreduce(MPI_IN_PLACE, row.slice_cols(first, count).data, static_cast<int>(count), type,
                          MPI_SUM, communicator_),
            "MPI_Allreduce");
  }

  [[noreturn]] void abort(const std::string& message) override {
    log_to_stderr("error: " + message);
    MPI_Abort(communicator_, 1);
    std::terminate();
  }

 private:
  MPI_Comm communicator_ = MPI_COMM_NULL;
  Place place_;
};

}  // namespace

Group mpi_group(MPI_Comm communicator) {
  require(mpi_is_running(), "mpi_group must come after MPI_Init_thread, and before MPI_Finalize");
  require(communicator != MPI_COMM_NULL,
          "mpi_group needs a communicator that this rank is in, not MPI_COMM_NULL");
  return Communicator::group_over(std::make_unique<MpiTransport>(communicator));
}

}  // namespace hf
