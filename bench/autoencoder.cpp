// The deep autoencoder of Martens 2010 on MNIST. The error is the squared difference, summed over pixels and
// averaged over images.

#include "bench/race.hpp"
#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/solver/linear/linear_operator.hpp"

namespace hf::bench {
namespace {

/// They are also kept in backend memory, so that measuring the error is quick.
class Images {
 public:
  Images(const BackendHandle& handle, const std::string& file)
      : backend_(BackendAccess::backend(handle)), is_on_gpu_(handle.device() == Device::gpu) {
    const Matrix bytes = read_array(file);
    stored_ = Buffer(backend_, DType::f32, bytes.rows(), bytes.cols());
    copies_ = Buffer::like(backend_, stored_);
    copy_in(backend_, bytes, stored_);
    backend_.run(op::Scale{stored_, stored_, 1.0 / 255});
  }

  ConstView view() const { return view_of(stored_); }

  double error(const Network& net) const {
    net.predict(view(), view_of(copies_));
    backend_.run(op::Scale{stored_, op::add_to(copies_), -1});
    return Vectors(backend_).squared_norm(copies_) / static_cast<double>(stored_.rows);
  }

 private:
  View view_of(const Tensor& tensor) const {
    View view = device_view(tensor.row<float>(0), tensor.rows, tensor.cols, tensor.stride);
    view.memory = is_on_gpu_ ? Memory::device : Memory::host;
    return view;
  }

  Backend& backend_;
  bool is_on_gpu_;
  Buffer stored_, copies_;
};

}  // namespace

Results race_on_autoencoder(const Settings& settings) {
  BackendOptions options = settings.backend;
  if (!settings.has_one_math) options.math = Math::bf16;
  const BackendHandle backend = make_backend(options);
  const std::string folder = data_folder(settings) + "/mnist";
  const Images training(backend, folder + "/train-images-idx3-ubyte.gz"),
      test(backend, folder + "/t10k-images-idx3-ubyte.gz");
  Architecture architecture =
      mlp({784, 1000, 500, 250, 30, 250, 500, 1000, 784}, logistic(), logistic_loss());
  architecture.layers[3].activation = linear();
  std::vector<std::string> folder_and_methods = settings.only;
  folder_and_methods.insert(folder_and_methods.begin(), folder);
  return run_race({.make_network =
                       [&](std::uint64_t seed) {
                         return Network(
                             backend, architecture,
                             {.seed = seed, .initialization = {.scheme = Initialization::Scheme::sparse}});
                       },
                   .inputs = training.view(),
                   .targets = training.view(),
                   .error = [&](const Network& net) { return training.error(net); },
                   .other_error = [&](const Network& net) { return test.error(net); },
                   .error_name = "train error",
                   .other_error_name = "test error",
                   .goals = {1.64},
                   .seconds = 60,
                   .weight_decay = 1e-5,
                   .peer_script = "autoencoder.py",
                   .peer_arguments = folder_and_methods},
                  settings);
}

}  // namespace hf::bench
