// `tessera train clique`: the ranks store shares of a table's rows, and merge their connections.
#include <fmt/core.h>

#include "core/digest.hpp"
#include "core/text.hpp"
#include "learn/clique/stored.hpp"
#include "learn/predict.hpp"
#include "learn/train_job.hpp"
#include "learn/training_data.hpp"
#include "store/damage.hpp"

namespace tessera::clique {
namespace {

using kernels::BitWord;

constexpr std::size_t batches_in_a_step = 4;  // Each rank reads so many.

struct Parameters : StoreParameters {
  Parameters() { reading.holds_symbols = true; }

  void declare(Declarer& d) {
    declare_files(d, Files::several);
    d("add-to", start_model, "FILE",
      "Start from this clique network, and keep the rows that it holds.")
        .input();
    declare_reading(d);
  }
};

// What a checkpoint keeps beside the connections.
struct State {
  void fields(Archive& a) { contents.fields(a("rows", rows)); }
  std::uint64_t rows = 0;
  Contents contents;
};

struct Result {
  void fields(Archive& a) {
    a("digest", digest)("rows", rows);
    if (!digest) return;
    a("clusters", clusters)("fanals", fanals)("connections", connections)("density", density);
    contents.fields(a);
    omissions.fields(a);
  }

  [[nodiscard]] Lines describe() const {
    if (!digest)
      return {{{"network", fmt::format("storing; {} read so far", counted(rows, "row"))}}};
    Lines lines;
    lines.say("messages",
              fmt::format("{}, of order {}{}", format_count(contents.messages), contents.min_order,
                          contents.max_order == contents.min_order
                              ? ""
                              : fmt::format(" to {}", contents.max_order)));
    lines.say("network",
              fmt::format("{} in {}", counted(fanals, "fanal"), counted(clusters, "cluster")));
    lines.say("density",
              fmt::format("{:.4g}, with {}", density, counted(connections, "connection")));
    omissions.describe(lines);
    lines.say("digest", *digest);
    return lines;
  }

  [[nodiscard]] Work work() const { return {static_cast<double>(rows)}; }

  std::uint64_t rows = 0;
  std::optional<std::string> digest = {};
  std::uint64_t clusters = 0, connections = 0;
  int fanals = 0;
  double density = 0;
  Contents contents = {};
  Omissions omissions = {};
};

// The table, and the fanals that it and any earlier network need.
struct Input {
  Input(Context& context, const Parameters& given)
      : earlier(given.start_model.empty()
                    ? nullptr
                    : std::make_unique<store::Reader>(given.start_model, memory_format)),
        before(earlier
                   ? store::undamaged(given.start_model,
                                      [&] { return earlier->record<datasets::Schema>("schema"); })
                   : datasets::Schema{}),
        data(context, given,
             {.known = earlier ? &before.schema() : nullptr, .needs_labels = false}),
        alphabet(fit(context)) {
    if (earlier && !given.reading.ignore.empty())
      context.notice("--ignore does nothing with --add-to, which keeps that network's columns");
    if (table.has_labels() && given.reading.label.empty())
      context.notice(table.path() +
                     ": its labels are not stored; to keep a table's last column, convert it with "
                     "--label none");
  }

  std::unique_ptr<store::Reader> earlier;
  Alphabet before;
  TrainingData data;
  const datasets::Table& table = data.table();
  Alphabet alphabet;

 private:
  datasets::Schema fit(Context& context) const {
    datasets::Schema schema = earlier ? before.schema() : table.schema();
    if (schema.features.size() < 2)
      throw InputError(table.path() +
                       " has one column, and a clique needs two; if it has more, give --separator");
    for (datasets::Column& column : schema.features) {
      if (!earlier) column.categories.clear();
    }
    schema = Alphabet(schema).widened_by(context.cluster(), table);
    const auto size = [](const datasets::Column& column) { return column.categories.size(); };
    std::uint64_t fanals = 0;
    for (const datasets::Column& column : schema.features) fanals += size(column);
    if (fanals == 0) throw InputError(table.path() + " has only missing cells");
    const auto cells = static_cast<double>(table.cells()) / context.cluster().size();
    const double bytes = 2 * kernel::Network::bytes_for(static_cast<double>(fanals));
    context.offer_gpu(
        cells * cells / static_cast<double>(table.rows()) * 3e-9 / context.device().threads >
            kernels::gpu_start_seconds,
        bytes);
    const datasets::Column& widest = *std::ranges::max_element(schema.features, {}, size);
    context.require_memory(bytes, "a network of " + counted(fanals, "fanal"),
                           fmt::format("it grows with their square, so round or --ignore columns "
                                       "of many values, such as {} with {}",
                                       quoted_text(widest.name), format_count(size(widest))));
    return schema;
  }
};

// The earlier network's connections, between the same symbols in a wider alphabet.
std::vector<BitWord> carried_over(const Input& input) {
  const int count = input.before.fanals();
  const std::vector<BitWord> old = read_links(*input.earlier, count);
  std::vector<int> moved(count);
  for (int fanal = 0; fanal < count; ++fanal)
    moved[fanal] =
        input.alphabet.fanal_of(input.before.cluster_of(fanal), input.before.symbol_of(fanal));
  const std::size_t old_words = kernels::words_for(count);
  const std::size_t words = kernels::words_for(input.alphabet.fanals());
  std::vector<BitWord> links(words * input.alphabet.fanals());
  for (std::size_t at = 0; at < old.size(); ++at) {
    for (BitWord bits = old[at]; bits != 0; bits &= bits - 1) {
      const int to = moved.at(at % old_words * 64 + kernels::lowest_one(bits));
      links[moved[at / old_words] * words + to / 64] |= kernels::bit_of(to);
    }
  }
  return links;
}

class Trainer final : public Learner {
 public:
  using Parameters = clique::Parameters;
  using Result = clique::Result;
  static constexpr store::Format format = memory_format;

  static void check(Context& context, const Parameters& given) {
    const Input input(context, given);
  }

  Trainer(Context& context, const Parameters& given)
      : context_(context),
        input_(context, given),
        speller_(input_.alphabet, input_.table),
        network_(context.device(), input_.alphabet.starts()) {}

  void start(const Saved* saved, Segments& /*segments*/) override {
    const State state = saved != nullptr ? saved->state.as<State>() : State{};
    rows_ = state.rows;
    store::expect(rows_ <= input_.table.rows());
    if (!context_.cluster().is_root() || (saved == nullptr && !input_.earlier)) return;
    contents_ = saved != nullptr ? state.contents : input_.earlier->record<Contents>("result");
    const std::vector<BitWord> links =
        saved != nullptr
            ? read_links(store::Reader(saved->shards[0], shard_format), input_.alphabet.fanals())
            : carried_over(input_);
    context_.device().copy(network_.bits(), host_view(links));
  }

  bool end_early() override { return ends_early_ = rows_ > 0; }
  [[nodiscard]] bool is_trained() const override {
    return rows_ == input_.table.rows() || ends_early_;
  }

  void step() override {
    const datasets::Table& table = input_.table;
    const std::size_t first = table.batch_of(rows_);
    const std::size_t end = first + batches_in_a_step * context_.cluster().size();
    table.read_share([&](const datasets::Batch& batch) { store(batch); }, first, end);
    rows_ = table.rows_before(end);
  }

  Document save(store::Writer& shard) override {
    const std::vector<BitWord> links = merged_links(context_, network_);
    const State state{rows_, contents_.merged(context_.cluster())};
    if (context_.cluster().is_root()) write_links(shard, links, input_.alphabet.fanals());
    return Document::of(state);
  }

  [[nodiscard]] std::string phase() const override {
    return rows_ < input_.table.rows() ? "store" : "merge";
  }

  [[nodiscard]] Progress progress() const override {
    return {static_cast<double>(rows_), static_cast<double>(input_.table.rows()),
            counted(rows_, "row")};
  }

  [[nodiscard]] Report report() const override {
    return report_of(result_.digest ? result_ : Result{rows_});
  }

 private:
  void store(const datasets::Batch& batch) {
    kernel::Messages messages;
    for (std::size_t row = std::max(rows_, batch.first_row) - batch.first_row; row < batch.rows;
         ++row) {
      speller_.append(batch, row, messages.fanals);
      messages.close();
      if (const std::size_t order = messages[messages.size() - 1].size(); order > 1)
        contents_.add(order, batch.width);
    }
    network_.store(messages);
  }

  // Collective. Where all messages have one order, a clique of that order needs no list.
  [[nodiscard]] std::vector<std::uint64_t> short_messages(const Contents& contents) const {
    std::vector<std::uint64_t> own;
    if (contents.min_order == contents.max_order) return own;
    if (input_.earlier && context_.cluster().is_root())
      own = read_short_messages(*input_.earlier).value_or(own);
    std::vector<int> fanals;
    input_.table.read_share([&](const datasets::Batch& batch) {
      for (std::size_t row = 0; row < batch.rows && batch.first_row + row < rows_; ++row) {
        fanals.clear();
        speller_.append(batch, row, fanals);
        if (fanals.size() > 1 && fanals.size() < batch.width)
          own.push_back(input_.alphabet.hash_of(fanals));
      }
    });
    std::vector<std::uint64_t> all = concatenate_over_ranks(context_.cluster(), own);
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
  }

  bool finish(const ModelWriter& writer) override {
    const Alphabet& alphabet = input_.alphabet;
    const std::vector<BitWord> links = merged_links(context_, network_);
    const Contents contents = contents_.merged(context_.cluster());
    if (contents.messages == 0)
      throw InputError(input_.table.path() + ": no row has two cells to connect");
    const std::uint64_t before =
        input_.earlier ? input_.earlier->record<Contents>("result").messages : 0;
    if (const std::uint64_t left = rows_ + before - contents.messages; left > 0)
      context_.notice(fmt::format("{} left out, as a message needs two cells",
                                  counted(left, "row is", "rows are")));

    Digest digest;
    for (const datasets::Column& column : alphabet.schema().features)
      digest.add(Document::of(column.categories).dump());
    digest.add(Document::of(contents).dump()).add(std::span(links));
    const std::uint64_t connections = count_connections(links);
    result_ = {rows_,       digest.hex(),           alphabet.starts().size() - 1,
               connections, alphabet.fanals(),      density(connections, alphabet.starts()),
               contents,    input_.data.omissions()};
    const std::vector<std::uint64_t> hashes = short_messages(contents);
    writer.write(format, Document::of(result_), [&](store::Writer& file) {
      file.record("schema", alphabet.schema());
      write_links(file, links, alphabet.fanals());
      write_short_messages(file, hashes);
    });
    return true;
  }

  Context& context_;
  Input input_;
  Speller speller_;
  kernel::Network network_;
  Contents contents_;       // It counts only this rank's share.
  std::uint64_t rows_ = 0;  // All ranks have stored their shares of so many rows.
  bool ends_early_ = false;
  Result result_;
};

}  // namespace

LearnerKind kind() {
  return learner_kind<Trainer>(
      {"train clique",
       "Store a table's rows in a clustered clique network, an associative memory that completes "
       "partial rows.",
       "tessera train clique parts.csv -o parts.h5"},
      {{"setup", "store", "merge"}, "the rows, by reading the files several times over"}, nullptr,
      open_memory);
}

}  // namespace tessera::clique
