// What a CUDA programmer relies on: their own memory and stream, and errors that leave both usable.

#include <array>
#include <atomic>
#include <cmath>

#include <cuda_runtime_api.h>

#include "gpu/runtime/context.hpp"
#include "hf/core/backend/buffer.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<T>& values)
      : size_(values.size()), memory_(gpu::allocate(size_ * sizeof(T))) {
    REQUIRE(cudaMemcpy(data(), values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice) == cudaSuccess);
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
  }

  T* data() const { return static_cast<T*>(memory_.get()); }
  View view(Index rows, Index cols) const { return device_view(data(), rows, cols); }

  std::vector<T> read() const {
    std::vector<T> values(size_);
    REQUIRE(cudaMemcpy(values.data(), data(), size_ * sizeof(T), cudaMemcpyDeviceToHost) == cudaSuccess);
    return values;
  }

 private:
  std::size_t size_;
  gpu::Memory memory_;
};

/// Holds up a stream until it goes out of scope. A call that waited for the stream would never return.
class Roadblock {
 public:
  explicit Roadblock(cudaStream_t stream) : stream_(stream) {
    const auto wait = [](void* open) { static_cast<std::atomic<bool>*>(open)->wait(false); };
    REQUIRE(cudaLaunchHostFunc(stream, wait, &open_) == cudaSuccess);
  }
  Roadblock(const Roadblock&) = delete;
  Roadblock& operator=(const Roadblock&) = delete;

  ~Roadblock() {
    open_ = true;
    open_.notify_all();
    gpu::discard(cudaStreamSynchronize(stream_));
  }

 private:
  cudaStream_t stream_;
  std::atomic<bool> open_ = false;
};

bool can_record_loops() {
  cudaDeviceProp properties{};
  REQUIRE(cudaGetDeviceProperties(&properties, 0) == cudaSuccess);
  return gpu::limits_of(0, properties).can_record_loops;
}

}  // namespace

TEST_SUITE("gpu") {
  TEST_CASE("kernels and prediction on device memory are queued on the user's stream, without waiting") {
    const gpu::Stream stream = gpu::make_stream();
    const BackendHandle handle = backend({.stream = stream.get()});
    CHECK(handle.stream() == stream.get());
    Network net(handle, mlp({2, 1}));
    net.set_parameters({10, 1, 0.5});
    const DeviceArray<float> a({1, 2, 3, 4}), square({0, 0, 0, 0}), outputs({0, 0});
    const auto work = [&] {
      kernels::matmul(handle, a.view(2, 2), a.view(2, 2), square.view(2, 2), {.accumulate = true});
      net.predict(square.view(2, 2), outputs.view(2, 1));
    };
    work();  // CUDA waits for the device when it first loads a kernel.
    handle.synchronize();
    {
      const Roadblock roadblock(stream.get());
      work();
      CHECK(cudaStreamQuery(stream.get()) == cudaErrorNotReady);
    }
    CHECK(square.read() == std::vector<float>{14, 20, 30, 44});
    CHECK(outputs.read() == std::vector<float>{160.5, 344.5});
  }

  TEST_CASE("device views of another type or order, and on the default stream, train like host views") {
    const Matrix inputs{{1, 4}, {2, -1}, {3, 0}}, targets{{1}, {0}, {2}};
    const DeviceArray<double> by_columns({1, 2, 3, 4, -1, 0}), on_device({1, 0, 2});
    ConstView device_inputs(by_columns.data(), 3, 2, 1, 3);
    device_inputs.memory = Memory::device;

    Network from_host(backend(), mlp({2, 3, 1})), from_device(backend({.stream = nullptr}), mlp({2, 3, 1}));
    train(from_host, {inputs, targets}, {.max_updates = 3});
    train(from_device, {device_inputs, on_device.view(3, 1)}, {.max_updates = 3});
    CHECK(from_device.parameters() == from_host.parameters());
    CHECK(from_device.predict(device_inputs) == from_host.predict(inputs));
  }

  TEST_CASE("cases in GPU memory give the losses and the errors that they give on the host") {
    const auto outcome = [](const Network& net, const Dataset& data) {
      std::optional<double> loss;
      return std::pair(message_of([&] { loss = mean_loss(net, data); }), loss);
    };
    for (const Loss& loss : {squared_loss(), logistic_loss(), softmax_loss()}) {
      const Network net(backend(), mlp({2, 3, 2}, tanh(), loss));
      for (const float odd : {1.0F, 0.5F, 2.0F, -1.0F, NAN, INFINITY}) {
        for (const bool is_input : {true, false}) {
          for (const Index cols : {1, 2}) {
            INFO(odd, is_input ? " as an input, " : " as a target, ", cols, " columns");
            std::vector<float> inputs{1, 2, 3, 4, 5, 6}, targets{0, 1, 1, 0, 1, 0};
            (is_input ? inputs : targets)[2] = odd;
            const DeviceArray<float> device_inputs(inputs), device_targets(targets);
            CHECK(outcome(net, {device_inputs.view(3, 2), device_targets.view(3, cols)}) ==
                  outcome(net, {{inputs.data(), 3, 2}, {targets.data(), 3, cols}}));
          }
        }
      }
    }
  }

  // scripts/gpu-check runs this under compute-sanitizer, which sees a read beyond the allocation.
  TEST_CASE("prediction takes a view whose allocation ends inside 16 bytes") {
    constexpr Index cols = 19, stride = 20;
    // The first net runs in one kernel, and the second layer by layer.
    for (const Architecture& shape : {mlp({cols, 32, 3}), mlp({cols, 512, 256, 128, 3})}) {
      const Network net(backend(), shape);
      for (const Index rows : {1, 8, 9, 64}) {
        const Matrix padded = random_matrix(rows, stride, 1);
        const DeviceArray<float> inputs({padded.begin(), padded.end() - (stride - cols)});
        CHECK(net.predict(device_view(inputs.data(), rows, cols, stride)) ==
              net.predict({padded.data(), rows, cols, stride}));
      }
    }
  }

  TEST_CASE("a bad label in a queued call is reported by the next wait, once") {
    const BackendHandle handle = backend();
    const DeviceArray<float> logits({0, 0, 0, 0}), losses({0, 0});
    const DeviceArray<int> labels({1, 2});
    kernels::softmax_loss(handle, logits.view(2, 2), {}, labels.view(2, 1), {losses.view(2, 1)});
    check_rejected([&] { handle.synchronize(); }, {"row 1", "is 2"});
    CHECK(std::isnan(losses.read()[1]));
    CHECK_NOTHROW(handle.synchronize());
  }

  TEST_CASE("a device pointer in a host view is an error, not a crash") {
    const DeviceArray<float> values({1, 2});
    check_rejected([&] { kernels::norm(backend(), {values.data(), 1, 2}); }, {"device_view"});
  }

  TEST_CASE("a loop is recorded once, unless graphs are off") {
    for (const bool graphs : {true, false}) {
      const BackendHandle handle = backend({.graphs = graphs});
      Backend& device = inside(handle);
      const Buffer left(device, DType::f64, 1, 1);
      int host_calls = 0;
      const Loop loop = device.make_loop(left, [&] {
        ++host_calls;
        device.run(op::Fill{op::add_to(left), -1});
      });
      for (int run = 0; run < 2; ++run) {
        device.run(op::Fill{left, 4});
        loop();
        CHECK(device.read(left) == 0);
      }
      // One call lists the operations. Then come a rehearsal and the recording, or else every turn.
      CHECK(host_calls == 1 + (graphs && can_record_loops() ? 2 : 8));
    }
  }

  TEST_CASE("a launch that fails while a graph is captured is one error, and the backend works afterwards") {
    if (!can_record_loops()) return;
    const BackendHandle handle = backend();
    Backend& device = inside(handle);
    const Buffer left(device, DType::f64, 1, 1), a(device, DType::f32, 8, 8), b(device, DType::f32, 8, 8);
    for (const Op& op : std::array<Op, 2>{op::Multiply{a, a, b}, op::MatMul{a, a, b}}) {
      bool sabotage = true;
      const Loop loop = device.make_loop(left, [&] {
        // Waiting for a capturing stream is illegal, and makes every launch on it fail.
        if (sabotage) gpu::discard(cudaStreamSynchronize(static_cast<cudaStream_t>(device.stream())));
        device.run(op);
        device.run(op::Fill{op::add_to(left), -1});
      });
      device.run(op::Fill{left, 3});
      check_contains(message_of<DeviceError>(loop), {describe(op), "failed"});

      sabotage = false;
      device.run(op);
      CHECK(device.read(left) == 3);
      loop();
      CHECK(device.read(left) == 0);
    }
  }

  TEST_CASE("TF32 is used when asked for, and only then") {
    constexpr Index n = 256;
    std::vector<float> ones(n * n, 1), entries(n * n, 1 + 0x1p-14F), out(n * n);
    const BackendHandle handle = backend({.math = Math::tf32});
    kernels::matmul(handle, {ones.data(), n, n}, {entries.data(), n, n}, {out.data(), n, n});
    CHECK((out[0] == n) == (handle.math() == Math::tf32));
    CHECK(backend({.math = Math::tf32, .matmul = MatMulKernel::tiled}).math() == Math::exact);
  }
}

TEST_CASE("softmax and prediction on f16 in GPU memory are queued" * doctest::test_suite("gpu")) {
  const BackendHandle handle = backend();
  const Network net(handle, mlp({2, 4, 2}, tanh()));
  const DeviceArray<Half> logits({3, 3, 0, -60000}), p({0, 0, 0, 0}), outputs({0, 0, 0, 0});
  const auto queue = [&] {
    kernels::softmax(handle, logits.view(2, 2), p.view(2, 2));
    net.predict(p.view(2, 2), outputs.view(2, 2));
  };
  queue();  // Loading a kernel may wait.
  handle.synchronize();
  {
    const Roadblock roadblock(static_cast<cudaStream_t>(handle.stream()));
    queue();
  }
  const std::vector<Half> probabilities = p.read(), predicted = outputs.read();
  CHECK(std::vector<float>(probabilities.begin(), probabilities.end()) == std::vector<float>{0.5, 0.5, 1, 0});
  CHECK(relative_distance({predicted.data(), 2, 2}, net.predict({probabilities.data(), 2, 2})) < 0x1p-11);
}

}  // namespace hf::test
