#include <cmath>
#include <cstdlib>

#include "hf/core/backend/buffer.hpp"
#include "hf/core/backend/factories.hpp"
#include "hf/core/backend/transfer.hpp"
#include "tests/support/op_cases.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

std::shared_ptr<Backend> real_backend() {
  return device() == Device::gpu ? make_gpu_backend({}) : make_cpu_backend(0);
}

/// Spoils the last element that is not 0 of one operation's first real output.
class Faulty : public BackendWrapper {
 public:
  Faulty(std::string_view operation, double factor)
      : BackendWrapper(real_backend()), operation_(operation), factor_(factor) {}
  bool fuses(const Op& /*composite*/) const override { return true; }

 protected:
  void execute(const Op& op) override {
    inner().run(op);
    if (name_of(op) != operation_) return;
    Op copy = op;
    for (const Operand& operand : operands_of(copy)) {
      const Tensor& output = *operand.tensor;
      if (!operand.is_written || !is_floating(output.dtype)) continue;
      const Matrix values = to_matrix(inner(), output);
      Index col = output.cols - 1;
      while (col > 0 && values(output.rows - 1, col) == 0) --col;
      const Tensor last = output.slice_rows(output.rows - 1, 1).slice_cols(col, 1);
      // One part in a thousand is no more than f16's own rounding.
      const double factor = output.dtype == DType::f16 ? std::pow(factor_, 4) : factor_;
      return copy_in(inner(), Matrix{{values(output.rows - 1, col) * factor}}, last);
    }
  }

 private:
  std::string_view operation_;
  double factor_;
};

BackendHandle faulty(std::string_view operation, double factor,
                     BackendOptions options = {.cross_check = true}) {
  options.log = {};
  return BackendAccess::wrap(std::make_shared<Faulty>(operation, factor), options);
}

void train_a_little(const BackendHandle& handle) {
  Network net(handle, mlp({3, 5, 4}));
  train(net, {random_matrix(20, 3, 1), random_matrix(20, 4, 2)},
        {.max_updates = 2, .preconditioner = Preconditioner::diagonal});
}

/// Sets HFOPT_CHECK until the end of the scope.
struct CheckVariable {
  explicit CheckVariable(const char* value) { setenv("HFOPT_CHECK", value, 1); }
  CheckVariable(const CheckVariable&) = delete;
  CheckVariable& operator=(const CheckVariable&) = delete;
  ~CheckVariable() { unsetenv("HFOPT_CHECK"); }
};

}  // namespace

TEST_CASE("a mismatch names the operation, its shapes, the element, both values and the tolerance") {
  Matrix out(2, 2);
  const auto multiply = [&] {
    kernels::matmul(faulty("matmul", 1.5), Matrix{{1, 2, 3}, {4, 5, 6}}, Matrix{{1, 0}, {0, 1}, {1, 1}}, out);
  };
  check_contains(message_of<CheckError>(multiply),
                 {"matmul(a f64[2x3], b f64[3x2], out f64[2x2])", "out[1, 1] is 16.5",
                  "and 11 in the reference", "tolerance is 2.69e-14"});
}

TEST_CASE("a planted error of one part in a thousand, or a NaN, is caught in every operation") {
  for (const OpCase& op_case : op_cases()) {
    // A CG step is checked part by part.
    if (op_case.name.ends_with("labels") || op_case.name.starts_with("cg_step")) continue;
    for (const double factor : {1.001, static_cast<double>(NAN)}) {
      INFO(op_case.name, " times ", factor);
      const BackendHandle scout = backend();
      Operands sample(inside(scout), DType::f32, Padding::none, true);
      const BackendHandle handle = faulty(name_of(op_case.make(sample, 3, 4)), factor);
      Operands operands(inside(handle), DType::f32, Padding::aligned, true);
      const Op op = op_case.make(operands, 3, 4);
      CHECK_THROWS_AS(inside(handle).run(op), CheckError);
    }
  }
}

TEST_CASE("a fault inside the CG loop stops a training run") {
  check_contains(message_of<CheckError>([] { train_a_little(faulty("cg_turn", 1.01)); }),
                 {"call 1 of cg_turn"});
}

TEST_CASE("a NaN or an overflow that both sides agree on is no mismatch") {
  const BackendHandle handle = backend({.cross_check = true});
  std::vector<float> values{NAN, 2000, 1};
  kernels::activate(handle, exponential(), values, values);
  CHECK(std::isnan(values[0]));
  CHECK(std::isinf(values[1]));
  // The terms overflow float32, though their sum does not.
  std::vector<float> out(1);
  CHECK_NOTHROW(kernels::matmul(handle, std::vector{3e30F, -3e30F}, std::vector{2e30F, 2e30F}, out,
                                {.transpose_a = true}));
}

TEST_CASE("logits that tie only after rounding are no mismatch") {
  std::vector<float> losses(1);
  std::vector<int> predictions(1);
  const std::vector logits{1.0F, 1.0F};
  kernels::softmax_loss(backend({.cross_check = true}), {logits.data(), 1, 2}, std::vector{0.0F, 1e-9F},
                        std::vector{0}, {losses, {}, predictions});
  CHECK(predictions[0] == 0);
}

TEST_CASE("the check can be switched and limited while a program runs") {
  const BackendHandle handle = faulty("column_sum", 1.01, {});
  CHECK_NOTHROW(train_a_little(handle));
  CHECK(handle.cross_check_report().find("matmul") == std::string::npos);
  handle.set_cross_check(true, {"matmul", "dot"});
  CHECK_NOTHROW(train_a_little(handle));
  check_contains(handle.cross_check_report(), {"matmul", "dot", "0 mismatches"});
  CHECK(handle.cross_check_report().find("activate") == std::string::npos);
  handle.set_cross_check(true);
  CHECK_THROWS_AS(train_a_little(handle), CheckError);
  handle.set_cross_check(false);
  CHECK_NOTHROW(train_a_little(handle));
  check_rejected([&] { handle.set_cross_check(true, {"gemm"}); }, {"'gemm'", "matmul"});
}

TEST_CASE("switching the check on in the middle of a run changes no bit of the result") {
  const auto run = [](bool check) {
    const BackendHandle handle = backend();
    const auto toggle = [&](const Update& update) {
      handle.set_cross_check(check && update.number % 2 == 1);
      return Next::proceed;
    };
    Network net(handle, mlp({3, 5, 4}));
    train(net, {random_matrix(20, 3, 1), random_matrix(20, 4, 2)}, {.max_updates = 5, .callback = toggle});
    CHECK((handle.cross_check_report().find("cg_advance") != std::string::npos) == check);
    return net.parameters();
  };
  CHECK(run(true) == run(false));
}

TEST_CASE("HFOPT_CHECK switches the check on, and a clean run ends with its table") {
  std::string log;
  const auto run = [&](const char* value) {
    const CheckVariable variable(value);
    log.clear();
    train_a_little(make_backend({.device = device(),
                                 .graphs = graphs_are_allowed(),
                                 .log = [&](std::string_view line) { log += line; }}));
  };
  run("1");
  check_contains(log, {"0 mismatches", "calls", "worst error", "matmul", "cg_advance"});
  run("dot");
  CHECK(log.find("dot") != std::string::npos);
  CHECK(log.find("matmul") == std::string::npos);
  run("0");
  CHECK(log.empty());
  check_rejected([&] { run("yes"); }, {"HFOPT_CHECK", "'yes'"});
}

}  // namespace hf::test
