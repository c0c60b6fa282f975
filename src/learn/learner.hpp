// What a learning algorithm implements. TrainJob runs it, and so gives it checkpoints, stops,
// progress and its model's file.
#pragma once

#include "jobs/job.hpp"
#include "mpi/context.hpp"

namespace tessera {

// Writes a finished model, with the records of the job that made it and of its result.
class ModelWriter {
 public:
  using Body = std::function<void(store::Writer&)>;

  ModelWriter(const Context& context, std::string path, Document record)
      : context_(context), path_(std::move(path)), record_(std::move(record)) {}

  // Whether the user asked for a file.
  [[nodiscard]] bool is_wanted() const { return !path_.empty(); }
  // `body` adds the model itself. Only the root writes, and only if a file is wanted.
  void write(store::Format format, const Document& result, const Body& body) const;

 private:
  const Context& context_;
  std::string path_;
  Document record_;
};

// Its constructor takes the context and its parameters, which outlast it. It opens the data, and
// last of all sets the parameters that it chose a value for. The members that a Job has too mean
// the same here.
class Learner {
 public:
  virtual ~Learner() = default;

  // `saved` is null for a fresh start.
  virtual void start(const Saved* saved, Segments& segments) = 0;
  // Trains for well under a second.
  virtual void step() = 0;
  // It must be the same on all ranks.
  [[nodiscard]] virtual bool is_trained() const = 0;
  // Collective. Scores the model and writes it. It is called again as long as it returns false.
  virtual bool finish(const ModelWriter& writer) = 0;
  virtual Document save(store::Writer& shard) = 0;
  [[nodiscard]] virtual Progress progress() const = 0;
  [[nodiscard]] virtual Report report() const = 0;

  // Cuts training short. Returns false if there is no model yet.
  virtual bool end_early() { return false; }
  [[nodiscard]] virtual std::string phase() const { return is_trained() ? "score" : "train"; }
  [[nodiscard]] virtual Seconds timings() const { return {}; }
  [[nodiscard]] virtual bool is_restoring() const { return false; }

  // A learner whose ranks work at their own pace overrides these three.
  [[nodiscard]] virtual bool in_lockstep() const { return true; }
  virtual std::vector<std::uint64_t> contribution() { return {}; }
  virtual void on_reduced(std::span<const std::uint64_t> /*sums*/) {}
};

}  // namespace tessera
