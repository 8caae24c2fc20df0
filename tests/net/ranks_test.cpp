// These also run under mpirun, on one, two and three ranks.

#include "tests/support/ranks.hpp"

#include "hf/core/backend/factories.hpp"
#include "hf/core/ranks/communicator.hpp"
#include "tests/net/random_problem.hpp"
#include "tests/net/results.hpp"

namespace hf::test {
namespace {

Network wave_net(const BackendHandle& handle, std::uint64_t seed = 0) {
  return {handle, mlp({3, 5, 1}, tanh(), huber_loss(0.5)), {.dtype = DType::f64, .seed = seed}};
}

bool is_last(const Group& group) { return group.rank() + 1 == group.size(); }

void check_same_bits(const Network& net, const Group& group) {
  for (const double weight : net.parameters())
    CHECK(Communicator::of(group).gather(weight).front() == weight);
}

Table wave_table(Index rows) {
  const Wave wave(rows);
  Matrix cells(rows, 4);
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0; col < 4; ++col)
      cells(row, col) = col < 3 ? 10 * wave.inputs(row, col) : wave.targets(row, 0);
  }
  return Table(cells);
}

}  // namespace

TEST_CASE("ranks give the full-batch loss, gradient and products of random nets to 1e-12") {
  on_ranks([](const Group& group) {
    const BackendHandle handle = backend_of(group);
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
      INFO("seed ", seed);
      const RandomProblem problem(seed);
      const Network net = problem.network(handle);
      Results(net, shard_of(problem.data, group)).check_against({net, problem.data}, 1e-12);
    }
    const Wave wave(300);
    Results(wave_net(handle), shard_of(wave.data(), group))
        .check_against({wave_net(handle), wave.data()}, 1e-12);
  });
}

TEST_CASE("ranks reach the fit of one process, with every preconditioner and on samples") {
  on_ranks([](const Group& group) {
    const BackendHandle handle = backend_of(group);
    const Wave wave(300), other(50, 5);
    for (const TrainOptions& options : varied_options()) {
      Network alone = wave_net(handle), shared = wave_net(handle);
      const Summary expected = train(alone, wave.data(), other.data(), options);
      // The last rank then keeps nothing in memory.
      BackendAccess::allowance(handle).usual_memory = is_last(group) && options.gradient_batch ? 1 : 1e9;
      const Summary summary =
          train(shared, shard_of(wave.data(), group), shard_of(other.data(), group), options);
      CHECK(relative_distance(shared.parameters(), alone.parameters()) < 1e-9);
      CHECK(summary.validation_loss.value_or(0) == near(expected.validation_loss.value_or(1), 1e-9));
      CHECK(summary.products == expected.products);
      CHECK(std::abs(summary.weight_decay - expected.weight_decay) <= 1e-9 * expected.weight_decay);
      check_same_bits(shared, group);
    }
  });
}

TEST_CASE("ranks train a recurrent classifier with structural damping as one process does") {
  on_ranks([](const Group& group) {
    const Matrix inputs = random_matrix(200, 2, 1);
    std::vector<int> labels(200), lengths(40);
    for (int row = 1; row < 200; ++row) labels[row] = inputs(row - 1, 0) > 0 ? 1 : 0;
    for (int k = 0; k < 40; ++k) lengths[k] = 2 + k % 4;
    const Dataset data{.inputs = inputs, .targets = labels, .steps = 5, .lengths = lengths};
    const BackendHandle handle = backend_of(group);
    const auto trained = [&](const Dataset& cases) {
      Network net(handle, rnn({2, 3, 2}, Cell::gru, tanh(), softmax_loss()), {.dtype = DType::f64});
      train(net, cases,
            {.max_updates = 3, .curvature_batch = 15, .cg = {.max_steps = 4}, .structural_damping = 0.1});
      return std::pair(net.parameters(), classification_error(net, cases));
    };
    const auto alone = trained(data), shared = trained(shard_of(data, group));
    CHECK(relative_distance(shared.first, alone.first) < 1e-9);
    CHECK(shared.second == near(alone.second, 1e-12));
  });
}

TEST_CASE("ranks fit a table as one process does, and each resumes the other's run") {
  on_ranks([](const Group& group) {
    const Table table = wave_table(120);
    const BackendHandle handle = backend_of(group);
    for (const std::optional<Cell> cell : {std::optional<Cell>(), std::optional(Cell::elman)}) {
      const auto in_halves = [&](const Group& first, const Group& second) {
        Model model(handle, table, {.hidden = {3}, .network = {.dtype = DType::f64}, .cell = cell});
        FitOptions options{.training = {.max_updates = 4, .cg = {.max_steps = 4}, .is_resumable = true},
                           .group = first};
        if (cell) options.window = 10;
        fit(model, table, options);
        options.training.max_updates = 9;
        options.training.resumes = true;
        options.group = second;
        return fit(model, table, options);
      };
      const Fit expected = in_halves({}, {});
      for (const Fit& outcome : {in_halves(group, {}), in_halves({}, group)}) {
        CHECK(outcome.train.rows == expected.train.rows);
        CHECK(outcome.train.loss == near(expected.train.loss, 1e-8));
        CHECK(outcome.validation.value().rmse.value() ==
              near(expected.validation.value().rmse.value(), 1e-8));
      }
    }
  });
}

TEST_CASE("ranks choose the net that one process chooses") {
  on_ranks([](const Group& group) {
    const Table table = wave_table(120);
    const auto outcome_on = [&](const Group& ranks) {
      Model model(backend_of(group), table, {.network = {.dtype = DType::f64}});
      const Fit outcome =
          fit(model, table, {.training = {.max_updates = 16, .cg = {.max_steps = 3}}, .group = ranks});
      const Table answers = model.predict(table, {.has_deviation = true});
      return std::vector{outcome.validation.value().rmse.value(), outcome.train.targets.at(0).trivial,
                         answers.number(5, 0), answers.number(5, 1)};
    };
    CHECK(relative_distance(outcome_on(group), outcome_on({})) < 1e-6);
  });
}

TEST_CASE("ranks race recurrent nets, and take exact steps, as one process does") {
  on_ranks([](const Group& group) {
    const Table table = wave_table(200);
    for (const Preconditioner kind : {Preconditioner::automatic, Preconditioner::cholesky}) {
      const auto loss_on = [&](const Group& ranks) {
        const bool is_race = kind == Preconditioner::automatic;
        Model model(backend_of(group), table,
                    {.hidden = is_race ? std::vector<Index>() : std::vector<Index>{3},
                     .network = {.dtype = DType::f64},
                     .cell = is_race ? Cell::automatic : Cell::elman});
        return fit(model, table,
                   {.training = {.max_updates = is_race ? 70 : 2,
                                 .preconditioner = kind,
                                 .cg = {.max_steps = 3}},
                    .window = 20,
                    .group = ranks})
            .train.loss;
      };
      CHECK(loss_on(group) == near(loss_on({}), 1e-6));
    }
  });
}

TEST_CASE("one rank's callback or clock stops all ranks after the same update") {
  on_ranks([](const Group& group) {
    const Wave wave(100);
    Network net = wave_net(backend_of(group));
    TrainOptions options{.weight_decay = 0};
    if (is_last(group))
      options.callback = [](const Update& update) { return update.number == 2 ? Next::stop : Next::proceed; };
    const Summary stopped = train(net, shard_of(wave.data(), group), options);
    CHECK(stopped.updates == 2);
    CHECK(stopped.stop == StopReason::callback);
    CHECK(train(net, shard_of(wave.data(), group), {.max_seconds = is_last(group) ? 0 : 1e6}).stop ==
          StopReason::max_seconds);
  });
}

TEST_CASE("a failure on one rank is an error with its message on all, and the group still works") {
  on_ranks([](const Group& group) {
    Wave wave(100);
    Network net = wave_net(backend_of(group));
    const std::string culprit = is_last(group) ? "" : "rank " + std::to_string(group.size() - 1) + ": ";
    TrainOptions options;
    if (is_last(group))
      options.callback = [](const Update&) -> Next { throw DeviceError("the disk is on fire"); };
    CHECK(message_of<DeviceError>([&] { train(net, shard_of(wave.data(), group), options); }) ==
          culprit + "the disk is on fire");
    check_rejected(
        [&] { train(net, shard_of(wave.data(), group), {.max_updates = is_last(group) ? -1 : 1}); },
        {culprit + "`max_updates`"});
    check_rejected([&] { mean_loss(net, {.group = group}); }, {"there are no cases"});
    const double loss = mean_loss(net, shard_of(wave.data(), group));
    CHECK(loss == near(mean_loss(net, wave.data()), 1e-12));
    wave.inputs(99, 2) = NAN;
    wave.targets(99, 0) = 1;
    check_rejected([&] { train(net, shard_of(wave.data(), group)); },
                   {culprit + "training data", "column 2"});
  });
}

TEST_CASE("a failure that ranks catch, reword or ignore still reaches all, and the group still works") {
  on_ranks([](const Group& group) {
    const Wave wave(30);
    const Network net = wave_net(backend_of(group));
    const auto loss = [&] { return mean_loss(net, shard_of(wave.data(), group)); };
    const auto fail = [&] {
      if (is_last(group)) throw InputError("no shard");
    };
    enum class Reaction { reword, ignore, go_on };
    for (const Reaction reaction : {Reaction::reword, Reaction::ignore, Reaction::go_on}) {
      for (const bool is_inside : {false, true}) {
        const auto work = [&] {
          if (!is_inside) fail();
          try {
            is_inside ? group.together(fail) : static_cast<void>(loss());
          } catch (const InputError& error) {
            if (is_last(group)) throw;
            if (reaction == Reaction::reword) throw InputError(std::string("in training: ") + error.what());
          }
          if (reaction == Reaction::go_on) loss();
        };
        check_rejected([&] { group.together(work); }, {"no shard"});
        CHECK(loss() == near(mean_loss(net, wave.data()), 1e-12));
      }
    }
    // One that all ranks have caught from the same call is over.
    group.together([&] {
      check_rejected([&] { group.together(fail); }, {"no shard"});
      CHECK(loss() == near(mean_loss(net, wave.data()), 1e-12));
    });
  });
}

TEST_CASE("ranks that differ are told so, and do not wait for one another") {
  on_ranks([](const Group& group) {
    if (group.size() == 1) return;
    const Wave wave(100);
    const Dataset shard = shard_of(wave.data(), group);
    const BackendHandle handle = backend_of(group);
    const Index odd = is_last(group) ? 1 : 0;
    Network net = wave_net(handle), other_start = wave_net(handle, odd);
    check_rejected([&] { train(other_start, shard); }, {"different weights"});
    check_rejected([&] { mean_loss(other_start, shard); }, {"different weights"});
    check_rejected([&] { loss_gradient(other_start, shard); }, {"different weights"});
    check_rejected([&] { Curvature(other_start, shard); }, {"different weights"});
    const Curvature curvature(net, shard);
    std::vector<double> unit(net.parameter_count());
    unit[odd] = 1;
    check_rejected([&] { curvature.gauss_newton_product(unit); }, {"different vectors"});
    check_rejected([&] { curvature.hessian_product(unit); }, {"different vectors"});
    check_rejected([&] { curvature.solve(unit, 1); }, {"different vectors"});
    check_rejected([&] { curvature.solve(net.parameters(), odd == 1 ? 2 : 1); }, {"different dampings"});
    check_rejected([&] { train(net, shard, {.seed = static_cast<std::uint64_t>(odd)}); }, {"same seed"});
    check_rejected([&] { train(net, shard, {.max_updates = 2 + odd}); }, {"lost step"});
    check_rejected([&] { train(net, shard, {.cg = {.max_steps = 2 + odd}}); }, {"lost step"});
    check_rejected(
        [&] {
          mean_loss(net, {.inputs = wave.inputs, .targets = wave.targets, .steps = 1 + odd, .group = group});
        },
        {"have 2 steps", "pad them"});
    check_rejected([&] { train(net, shard, wave.data(), {}); }, {"same group"});
    const Table own = wave_table(60 + odd);
    Model model(handle, wave_table(60));
    check_rejected([&] { fit(model, own, {.group = group}); }, {"61 rows", "the whole table"});
    Network on_cpu = wave_net(make_backend({.device = Device::cpu, .threads = static_cast<int>(1 + odd)}));
    check_rejected([&] { train(on_cpu, shard); }, {"2 threads", "same kind of device"});
  });
}

TEST_CASE("ranks divide a device's memory only among those that compute on it") {
  /// Claims to be that device.
  class Elsewhere : public BackendWrapper {
   public:
    explicit Elsewhere(char id) : BackendWrapper(make_cpu_backend(1)), info_(inner().info()) {
      info_.id = {id};
    }
    const BackendInfo& info() const override { return info_; }

   private:
    BackendInfo info_;
  };
  on_ranks([](const Group& group) {
    const BackendHandle handle =
        BackendAccess::wrap(std::make_shared<Elsewhere>(group.rank() == 0 ? 1 : 2), {});
    const double whole = BackendAccess::allowance(handle).memory();
    share_memory(Communicator::of(group), handle);
    CHECK(BackendAccess::allowance(handle).memory() == whole / (group.rank() == 0 ? 1 : group.size() - 1));
  });
}

}  // namespace hf::test
