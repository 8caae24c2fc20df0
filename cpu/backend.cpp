#include <cstdlib>
#include <cstring>

#include <fmt/core.h>
#include <sys/mman.h>

#include "cpu/arena.hpp"
#include "cpu/kernels/panel_bf16.hpp"
#include "cpu/processor_check.hpp"
#include "cpu/routines.hpp"
#include "hf/api/error.hpp"
#include "hf/core/backend/factories.hpp"
#include "hf/core/base/host_threads.hpp"
#include "hf/core/base/machine.hpp"

namespace hf {
namespace {

#if defined(__AVX512F__)
constexpr std::string_view vector_unit = ", AVX-512";
#elif defined(__AVX2__)
constexpr std::string_view vector_unit = ", AVX2";
#elif defined(__ARM_NEON)
constexpr std::string_view vector_unit = ", NEON";
#else
constexpr std::string_view vector_unit;
#endif

std::string describe_cpu(int threads, Math math) {
  return fmt::format("the CPU ({} thread{}{}{})", threads, threads == 1 ? "" : "s", vector_unit,
                     math == Math::bf16 ? fmt::format(" with {}", cpu::bf16_extension) : "");
}

/// Sweeps stream through large buffers, and with small pages spend much of their time on address translation.
/// It is only advice, so a refusal is no error.
void ask_for_huge_pages([[maybe_unused]] unsigned char* block, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const std::size_t skipped = huge_page - reinterpret_cast<std::uintptr_t>(block) % huge_page;
  if (bytes >= skipped + huge_page)
    madvise(block + skipped, (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
#endif
}

void copy_rows(const Tensor& source, const Tensor& target) {
  const Index rows_at_once = source.is_contiguous() && target.is_contiguous() ? source.rows : 1;
  const auto bytes = static_cast<std::size_t>(rows_at_once * source.cols * element_size(source.dtype));
  for (Index row = 0; row < source.rows && bytes > 0; row += rows_at_once) {
    std::memcpy(target.slice_rows(row, 1).data, source.slice_rows(row, 1).data, bytes);
  }
}

/// These always run as their lowerings.
template <class Operation>
constexpr bool has_kernel =
    !std::is_same_v<Operation, op::CgStep> && !std::is_same_v<Operation, op::KroneckerSolve> &&
    !std::is_same_v<Operation, op::JetResiduals>;

/// The kernels put a case in each lane of a vector, so the lowerings are faster for very few.
bool suits_kernels(const op::Mlp& net) {
  constexpr Index fewest_rows = 4;
  return net.rows() >= fewest_rows && net.inputs.dtype == net.dtype() &&
         net.outputs.back().dtype == net.dtype();
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, Fusion fusion, Math math)
      : threads_(threads),
        fusion_(fusion),
        info_{Device::cpu, math, describe_cpu(threads, math), host_memory()} {}

  const BackendInfo& info() const override { return info_; }

  // Every buffer starts on a cache line, so that loops which peel for alignment sum in one order in every
  // run. It comes from calloc, which leaves pages untouched until they are used. The byte before it says how
  // far it was moved.
  void* allocate(std::size_t bytes) override {
    constexpr std::size_t line = 64;
    auto* block = static_cast<unsigned char*>(std::calloc(bytes + line, 1));
    if (block == nullptr) {
      throw DeviceError(fmt::format("out of memory: cannot allocate {} MB", bytes / 1'000'000));
    }
    ask_for_huge_pages(block, bytes);
    const std::size_t offset = line - reinterpret_cast<std::uintptr_t>(block) % line;
    block[offset - 1] = static_cast<unsigned char>(offset);
    return block + offset;
  }

  void release(void* memory) noexcept override {
    auto* start = static_cast<unsigned char*>(memory);
    std::free(start - start[-1]);
  }

  void upload(const Tensor& host, const Tensor& target) override { copy_rows(host, target); }
  void download(const Tensor& source, const Tensor& host) override { copy_rows(source, host); }
  void feed(const std::vector<Tensor>& targets, const Filler& fill) override { fill(targets); }
  void synchronize() override {}

  bool fuses(const Op& composite) const override {
    return std::visit([&](const auto& operation) { return takes(operation); }, composite);
  }

  Index workspace_for(const Op& composite) const override {
    return std::visit(
        [&](const auto& operation) {
          if constexpr (requires { operation.workspace; }) {
            if (takes(operation.net)) return cpu::workspace_for_sweeps(operation.net);
          }
          return Backend::workspace_for(composite);
        },
        composite);
  }

  void prepare(const op::MlpProduct& product) override {
    if (takes(product)) cpu::prepare(threads_, arena_, product, info_.math);
  }

 protected:
  void execute(const Op& op) override {
    std::visit(
        [&]<class Operation>(const Operation& operation) {
          if constexpr (std::is_same_v<Operation, op::MlpProduct>) {
            cpu::run(threads_, arena_, operation, info_.math);
          } else if constexpr (requires { operation.net; }) {
            cpu::run(threads_, arena_, operation);
          } else if constexpr (has_kernel<Operation>) {
            cpu::run(threads_, operation);
          }
        },
        op);
  }

 private:
  bool takes(const op::Mlp& net) const { return fusion_ == Fusion::on && suits_kernels(net); }

  template <class Operation>
  bool takes(const Operation& op) const {
    if constexpr (requires { op.workspace; }) {
      return takes(op.net) && op.workspace.cols >= cpu::workspace_for_sweeps(op.net);
    } else if constexpr (requires { op.net; }) {
      return takes(op.net);
    } else {
      return fusion_ == Fusion::on && has_kernel<Operation>;
    }
  }

  cpu::Threads threads_;
  Fusion fusion_;
  BackendInfo info_;
  cpu::Arena arena_{*this};
};

}  // namespace

std::shared_ptr<Backend> make_cpu_backend(int threads, Fusion fusion, Math math) {
  cpu::require_processor();
  const bool has_bf16 = math == Math::bf16 && cpu::enable_bf16();
  return std::make_shared<CpuBackend>(host_threads(threads), fusion, has_bf16 ? Math::bf16 : Math::exact);
}

}  // namespace hf
