target_sources(hfopt PRIVATE
  core/backend/backend.cpp core/backend/jet_lowering.cpp core/backend/lowering.cpp core/backend/staged_call.cpp
  core/backend/transfer.cpp
  core/backend_handle.cpp core/base/host_threads.cpp core/base/machine.cpp core/base/random.cpp
  core/base/selection.cpp core/base/tensor.cpp core/base/text.cpp core/check/comparison.cpp core/check/cross_check.cpp
  core/check/sensitivity.cpp core/check/tolerance.cpp core/kernels.cpp core/ops/op.cpp core/ops/validate.cpp
  core/ranks/communicator.cpp core/ranks/group.cpp)

target_sources(hfopt PRIVATE
  solver/linear/archive.cpp solver/linear/conjugate_gradient.cpp solver/linear/direct_solve.cpp
  solver/objective/check_table.cpp solver/objective/scaled_inputs.cpp
  solver/precondition/kronecker.cpp solver/precondition/low_rank.cpp solver/precondition/sketched_cholesky.cpp
  solver/problem/check_problem.cpp solver/problem/host_problem.cpp solver/problem/problem.cpp
  solver/problem/scaled_damping.cpp solver/problem/step_problem.cpp solver/problem/stepper.cpp
  solver/run/run.cpp solver/run/summary.cpp solver/update/first_order.cpp
  solver/update/geodesic.cpp solver/update/hessian_free.cpp solver/update/line_search.cpp solver/update/settings.cpp
  solver/update/sketches.cpp solver/update/step_solver.cpp solver/update/trust_region.cpp solver/update/weight_decay.cpp)

target_sources(hfopt PRIVATE
  net/check_derivatives.cpp net/curvature.cpp net/data/case_reader.cpp net/data/case_set.cpp net/data/memory_plan.cpp
  net/data/sequences.cpp net/data/shard.cpp net/data/term_reader.cpp net/evaluate.cpp net/graph/architecture.cpp
  net/graph/graph.cpp net/graph/rules.cpp net/graph/validate_architecture.cpp net/jacobian.cpp
  net/layer/activation_step.cpp
  net/layer/dense_layer.cpp net/layer/initial_weights.cpp net/layer/layout.cpp net/layer/net_layer.cpp
  net/layer/recurrent_layer.cpp net/network.cpp net/objective/evaluator.cpp net/objective/gauss_newton.cpp
  net/objective/hessian.cpp net/objective/network_objective.cpp net/objective/summed_objective.cpp
  net/predict.cpp net/step_net.cpp net/sweep/batch.cpp
  net/sweep/closed_loop.cpp net/sweep/custom_loss.cpp net/sweep/direct_kernels.cpp net/sweep/loss_head.cpp
  net/sweep/sweeps.cpp net/sweep/trace.cpp)

target_sources(hfopt PRIVATE
  plan/candidates.cpp plan/ensemble_plan.cpp plan/held_out.cpp plan/join.cpp plan/member_net.cpp plan/own_net_plan.cpp
  plan/plan_state.cpp plan/race_plan.cpp plan/recurrent_candidates.cpp plan/rounds.cpp plan/saved_plan.cpp
  plan/stage_cases.cpp plan/stage_run.cpp plan/standings.cpp plan/train.cpp plan/trainer.cpp plan/training_plan.cpp)

target_sources(hfopt PRIVATE
  table/column_facts.cpp table/column_kind.cpp table/dates.cpp table/table.cpp table/table_data.cpp
  table/wild_values.cpp)

target_sources(hfopt PRIVATE
  equation/assessment.cpp equation/attempt.cpp equation/expression.cpp equation/field_net.cpp equation/jet.cpp
  equation/jet_sweeps.cpp
  equation/objective.cpp equation/parser.cpp equation/point_batch.cpp equation/points.cpp equation/scales.cpp
  equation/solve_plan.cpp equation/system.cpp)

target_sources(hfopt PRIVATE
  model/answers.cpp model/calibration.cpp model/columns.cpp
  model/distinct_rows.cpp model/encoder.cpp
  model/error_bars.cpp model/extrapolation.cpp model/fit.cpp model/input_variable.cpp model/labels.cpp
  model/measure.cpp model/model.cpp model/preprocessing.cpp
  model/equations/collocation.cpp model/equations/solution.cpp model/equations/solve.cpp
  model/split.cpp model/task.cpp model/jacobian.cpp model/signature.cpp)

target_sources(hfopt PRIVATE
  model/series/baseline.cpp model/series/baseline_choice.cpp model/series/clock.cpp model/series/fit_in_time.cpp
  model/series/forecast.cpp model/series/forecaster.cpp model/series/memory.cpp model/series/periods.cpp
  model/series/series.cpp model/series/system_study.cpp model/series/timeline.cpp model/series/timing.cpp
  model/series/windows.cpp)

target_sources(hfopt PRIVATE
  io/array/array_file.cpp io/array/idx_file.cpp io/array/mapped_array.cpp io/array/npy_file.cpp
  io/array/stored_array.cpp io/array/zip_file.cpp io/csv/header_row.cpp io/csv/number_format.cpp io/csv/records.cpp
  io/csv/sample.cpp io/csv/separator.cpp io/csv/text_layout.cpp io/csv/text_table.cpp io/file/input_file.cpp
  io/file/mapped_file.cpp io/file/output_file.cpp io/file/text_encoding.cpp io/model/architecture_json.cpp
  io/model/format1_run.cpp io/model/model_file.cpp io/model/model_json.cpp io/model/safetensors.cpp
  io/model/timing_json.cpp io/report/chart.cpp io/report/history_file.cpp io/report/report.cpp
  io/report/field_charts.cpp io/report/series_charts.cpp io/table_file.cpp
  io/export/c_source.cpp io/export/model_program.cpp io/export/net_program.cpp io/export/vector_program.cpp)

# It configures toml++ before including it, and has it compiled in, so that no program needs its library.
target_sources(hfopt PRIVATE io/equations_file.cpp)
set_source_files_properties(io/equations_file.cpp TARGET_DIRECTORY hfopt PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(hfopt SYSTEM PRIVATE ${HFOPT_TOML_INCLUDE_DIR})
# For a letter such as é outside quotes, toml++ 3.3 reaches the default of a switch that it marks unreachable. Every
# case of that switch gives the right answer for such letters, and the file is then refused.
set_property(SOURCE io/equations_file.cpp TARGET_DIRECTORY hfopt PROPERTY COMPILE_OPTIONS -fno-sanitize=unreachable)
