#include "tests/support/operands.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

namespace hf::test {
namespace {

constexpr Index guard = 64;

Tensor host_twin(const Tensor& tensor, std::vector<std::byte>& memory) {
  Tensor twin = tensor;
  twin.data = memory.data();
  return twin;
}

}  // namespace

Operands::Operands(Backend& backend, DType dtype, Padding padding, bool accumulate)
    : backend_(backend), dtype_(dtype), padding_(padding), accumulate_(accumulate) {}

template <class Value>
Tensor Operands::make(DType dtype, Index rows, Index cols, Value value) {
  if (rows * cols > most_distinct_ && cols <= most_distinct_)
    return repeated(make(dtype, most_distinct_ / cols, cols, value), rows);
  const Index stride = padding_ == Padding::none  ? cols
                       : padding_ == Padding::odd ? cols + 3
                                                  : round_up(cols + 1, dtype == DType::f16 ? 8 : 4);
  const Index offset = guard + (padding_ == Padding::odd ? 1 : 0);
  Buffer whole(backend_, dtype, 1, offset + rows * stride + guard);
  // All bits set is a NaN in every floating type.
  std::vector<std::byte> memory(checked_bytes(1, whole.cols, dtype), std::byte{0xFF});
  const Tensor inside = host_twin(whole, memory).carve(offset, rows, cols, stride);
  const auto fill = [&]<class T>() {
    for (Index row = 0; row < rows; ++row)
      std::generate_n(inside.row<T>(row), cols, [&] { return static_cast<T>(value()); });
  };
  dtype == DType::f16 ? with_floating(dtype, fill) : with_element(dtype, fill);
  backend_.upload(host_twin(whole, memory), whole);
  regions_.push_back({std::move(whole), std::move(memory)});
  return regions_.back().whole.carve(offset, rows, cols, stride);
}

Tensor Operands::repeated(const Tensor& top, Index rows) {
  const Tensor all =
      unguarded_.emplace_back(backend_, top.dtype, 1, rows * top.stride).carve(0, rows, top.cols, top.stride);
  for (Index first = 0; first < rows; first += top.rows) {
    const Index count = std::min(top.rows, rows - first);
    backend_.run(op::Copy{top.top(count), all.slice_rows(first, count)});
  }
  return all;
}

Tensor Operands::real(Index rows, Index cols, double low, double high) {
  return make(dtype_, rows, cols, [&] { return low + (high - low) * random_.uniform(); });
}

Tensor Operands::compact(Index rows, Index cols, double low, double high) {
  return make(compact_type(), rows, cols, [&] { return low + (high - low) * random_.uniform(); });
}

Tensor Operands::targets(Index rows, Index cols) {
  return make(dtype_, rows, cols, [&] { return random_.below(5) == 0 ? NAN : random_.uniform(); });
}

Tensor Operands::probabilities(Index rows, Index cols, double spread) {
  std::vector<double> row(cols);
  Index next = cols;
  double total = 0;
  return make(dtype_, rows, cols, [&] {
    if (next == cols) {
      std::ranges::generate(row, [&] { return std::exp(spread * random_.normal()); });
      total = std::accumulate(row.begin(), row.end(), 0.0);
      next = 0;
    }
    return row[next++] / total;
  });
}

Tensor Operands::foreign(Index rows, Index cols) {
  return make(dtype_ == DType::f32 ? DType::f64 : DType::f32, rows, cols, [&] { return random_.normal(); });
}

Tensor Operands::integers(Index rows, Index limit, bool some_ignored) {
  return make(DType::i32, rows, 1, [&] {
    return limit == 0 || (some_ignored && random_.below(5) == 0) ? ignore_label : random_.below(limit);
  });
}

Tensor Operands::table(Index rows, Index cols, const std::int32_t* entries) {
  return make(DType::i32, rows, cols, [&] { return *entries++; });
}

Tensor Operands::scalars(const std::vector<double>& values) {
  auto next = values.begin();
  return make(DType::f64, 1, std::ssize(values), [&] { return *next++; });
}

Tensor Operands::make_parameters(const std::vector<op::MlpLayer>& layers, double scale) {
  std::vector<double> values(layers.back().end);
  for (const op::MlpLayer& layer : layers) {
    const auto draw = [&] { return scale * random_.normal() / std::sqrt(static_cast<double>(layer.inputs)); };
    for (Index unit = 0; unit < layer.width; ++unit)
      std::generate_n(&values[layer.first + unit * layer.stride], layer.inputs, draw);
    std::generate_n(&values[layer.bias_first()], layer.width, draw);
  }
  return make(dtype_, 1, std::ssize(values), [next = values.begin()]() mutable { return *next++; });
}

op::Out Operands::parameters_out(const std::vector<op::MlpLayer>& layers) {
  return {make_parameters(layers, accumulate_ ? 1 : NAN), accumulate_};
}

Tensor Operands::workspace_for(const Op& op) {
  const Padding usual = std::exchange(padding_, Padding::none);
  const Tensor workspace = make(dtype_, 1, backend_.workspace_for(op), [] { return NAN; });
  padding_ = usual;
  return workspace;
}

op::Out Operands::out(Index rows, Index cols, DType dtype) {
  if (dtype == DType::i32) return make(dtype, rows, cols, [] { return -1; });
  return {make(dtype, rows, cols, [&] { return accumulate_ ? random_.normal() : NAN; }), accumulate_};
}

bool Operands::only_outputs_changed(Op op) const {
  const std::vector<Operand> operands = operands_of(op);
  return std::ranges::all_of(regions_, [&](const Region& region) {
    std::vector<std::byte> now(region.original.size());
    backend_.download(region.whole, host_twin(region.whole, now));
    for (const Operand& operand : operands) {
      const Tensor& output = *operand.tensor;
      if ((operand.is_read && !operand.is_written) || !overlap(output, region.whole)) continue;
      for (Index row = 0; row < output.rows; ++row) {
        const auto at = static_cast<std::byte*>(output.slice_rows(row, 1).data) -
                        static_cast<std::byte*>(region.whole.data);
        std::memcpy(&now[at], &region.original[at], checked_bytes(1, output.cols, output.dtype));
      }
    }
    // Vectors of std::byte compare one by one, which is slow under the sanitizers.
    return now.empty() || std::memcmp(now.data(), region.original.data(), now.size()) == 0;
  });
}

}  // namespace hf::test
