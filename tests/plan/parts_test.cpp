// The parts from which a plan is made.

#include <set>

#include "hf/plan/held_out.hpp"
#include "hf/plan/join.hpp"
#include "hf/solver/objective/scaled_inputs.hpp"
#include "hf/solver/run/run.hpp"
#include "tests/net/computed.hpp"

namespace hf::test {

TEST_CASE("no case is in two folds") {
  const Folds folds{100, 15, 7};
  std::set<Index> seen;
  for (Index fold = 0; fold < folds.count(); ++fold) {
    std::vector<Index> cases = Interval{0, folds[fold].count()}.numbers();
    folds[fold].look_up(cases);
    seen.insert(cases.begin(), cases.end());
  }
  CHECK(seen.size() == 90);
  CHECK(*seen.rbegin() < 100);
}

TEST_CASE("a joined net gives the weighted sum of its nets' outputs") {
  const Matrix inputs = random_matrix(5, 3, 1);
  const std::vector<Architecture> all{mlp({3, 2}), mlp({3, 2}), mlp({3, 4, 2}, sine()),
                                      mlp({3, 5, 3, 2}, relu())};
  for (const Interval some : {Interval{0, 4}, {0, 2}, {3, 1}}) {
    std::vector<WeightedNet> nets;
    Matrix expected(5, 2);
    for (const Index k : some.numbers()) {
      Network net(backend(), all[k], {.dtype = DType::f64});
      const Matrix drawn = random_matrix(1, net.parameter_count(), k);
      net.set_parameters({drawn.begin(), drawn.end()});
      nets.push_back({all[k], net.parameters(), "net" + std::to_string(k), 0.1 * static_cast<double>(k + 1)});
      const Matrix outputs = net.predict(inputs);
      for (Index cell = 0; cell < 10; ++cell)
        expected.data()[cell] += nets.back().share * outputs.data()[cell];
    }
    const WeightedNet joined = join(nets);
    Network net(backend(), joined.architecture, {.dtype = DType::f64});
    net.set_parameters(joined.parameters);
    CHECK(relative_distance(net.predict(inputs), expected) < 1e-14);
  }
}

TEST_CASE("an ensemble takes the nets whose errors cancel, and leaves out a poor one") {
  const auto erring_by = [](double error) {
    const std::vector<double> ones(2000, 1);
    return HeldOut{ones, ones, std::vector<double>(2000, 1 + error), ones};
  };
  const std::vector<HeldOut> nets{erring_by(1), erring_by(-3), erring_by(50)};
  CHECK(select_ensemble(nets, rule_of(squared_loss()), 8) == std::vector<double>{6, 2, 0});
}

TEST_CASE("logits that are too sure are scaled to the odds that hold") {
  HeldOut held_out;
  for (int k = 0; k < 1000; ++k) held_out.append({{0}, {1}, {0, 10}, {k % 4 == 0 ? 0.0 : 1.0}});
  CHECK(10 * calibrate_logits(held_out, rule_of(softmax_loss())) == near(std::log(3), 0.05));
  CHECK(held_out.outputs[1] == near(std::log(3), 0.05));
}

TEST_CASE("a run with gains on the inputs is the run on inputs that were multiplied by them") {
  const std::vector<double> gains{3, 0.01, 1};
  const Matrix inputs = random_matrix(60, 3, 1), targets = random_matrix(60, 1, 2);
  Matrix multiplied = inputs;
  for (Index k = 0; double& input : multiplied) input *= gains[k++ % 3];
  for (const Preconditioner kind :
       {Preconditioner::diagonal, Preconditioner::kronecker, Preconditioner::low_rank}) {
    const auto run = [&](const Matrix& rows, bool has_gains) {
      Network net(backend(), mlp({3, 4, 1}), {.dtype = DType::f64});
      const Variables variables{state_of(net).backend, state_of(net).parameters};
      Computed computed(net, {rows, targets});
      ScaledInputs scaled(computed.objective(), variables.backend, variables.values, gains);
      const TrainOptions options{
          .max_updates = 8, .preconditioner = kind, .cg = {.max_steps = 3}, .tunes_weight_decay = true};
      return minimize(has_gains ? scaled : computed.objective(), variables, options, Communicator::of({}));
    };
    const Summary expected = run(multiplied, false), actual = run(inputs, true);
    CHECK(actual.loss == near(expected.loss, 1e-6));
    CHECK(actual.weight_decay == near(expected.weight_decay, 1e-5));
  }
}

}  // namespace hf::test
