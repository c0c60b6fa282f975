#include "learn/art/feed.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "learn/art/network.hpp"
#include "store/damage.hpp"

namespace tessera::art {
namespace {

constexpr std::size_t max_describing_classes = 100;
constexpr std::size_t min_kept_pairs = 1 << 24;

}  // namespace

Feed::Feed(Context& context, const Settings& settings)
    : context_(context),
      settings_(settings),
      data_(context, settings.given,
            {.known = settings.earlier ? &settings.earlier->schema : nullptr,
             .batch_rows = settings.batch_rows,
             .needs_labels = settings.supervised}),
      schema_(settings.earlier ? settings.earlier->schema : table().schema()) {
  if (settings.earlier) {
    data_.check_holdout(settings.given.seed.value_or(1));
    if (settings.vigilance != settings.given.vigilances.values[0])
      context.notice(fmt::format("--vigilance is at its default, so the model's {} holds",
                                 settings.vigilance));
    encoder_ = settings.earlier->encoder;
    state_.classes = settings.earlier->classes;
  } else {
    const datasets::Profile profile =
        data_.profile(datasets::Samples::none, settings.supervised ? datasets::Unlabelled::left_out
                                                                   : datasets::Unlabelled::kept);
    name_classes(profile);
    if (!settings.supervised && schema_.label_position && settings.given.reading.label.empty())
      context.notice(
          fmt::format("{}: the last column, {}, is taken as a label and not clustered on; --label "
                      "none says otherwise",
                      table().path(), quoted_text(schema_.label_column().name)));
    encoder_ = Encoder::fit(table(), profile, settings);
  }
  keep_table();
  data_.open_other_tables(schema_, {state_.classes});
}

// A pipe's first batch may lack classes, and they are added as they come.
void Feed::name_classes(const datasets::Profile& profile) {
  if (settings_.supervised && !data_.is_pipe()) {
    const auto task =
        table().is_first_revision() ? datasets::Task::classification : settings_.given.task;
    state_.classes = data_.fit_target(profile, task).classes;
    if (state_.classes.empty())
      throw InputError(fmt::format(
          "{}: the label {} is a measurement, and ARTMAP learns only classes; if its numbers name "
          "those, give --task classification",
          table().path(), quoted_text(schema_.label_column().name)));
  } else if (table().has_labels() &&
             (settings_.supervised || profile.label.counts.size() <= max_describing_classes)) {
    for (const auto& entry : profile.label.counts)
      state_.classes.push_back(schema_.label_column().spell(entry.first));
  }
}

int Feed::class_of(double label) {
  if (std::isnan(label) || (state_.classes.empty() && !settings_.supervised)) return -1;
  if (const auto known = class_numbers_.find(label); known != class_numbers_.end())
    return known->second;
  const std::string name = table().schema().label_column().spell(label);
  for (std::size_t i = class_places_.size(); i < state_.classes.size(); ++i)
    class_places_.emplace(state_.classes[i], i);
  const std::size_t number =
      class_places_.contains(name) ? class_places_[name] : state_.classes.size();
  if (number == state_.classes.size()) {
    if (!settings_.supervised && number >= max_describing_classes) return -1;
    state_.classes.push_back(name);
  }
  return class_numbers_[label] = static_cast<int>(number);
}

bool Feed::next_table() {
  const std::uint64_t rows = table().rows();
  if (!data_.next_batch(schema_)) return false;
  rows_before_ += rows;
  state_.row = 0;
  class_numbers_.clear();
  keep_table();
  return true;
}

kernel::RowStore Feed::labelled_rows(const datasets::Batch& batch,
                                     const std::function<double(std::size_t)>& class_in) const {
  std::vector<std::uint32_t> rows;
  std::vector<int> classes;
  for (std::uint32_t row = 0; row < batch.labels.size(); ++row) {
    if (data_.partition()(batch.first_row + row) != datasets::Part::training) continue;
    if (const double own = class_in(row); own >= 0) {
      rows.push_back(row);
      classes.push_back(static_cast<int>(own));
    }
  }
  kernel::RowStore store;
  encoder_.append(batch, rows, context_.device().threads, store);
  store.labels = std::move(classes);
  return store;
}

void Feed::keep_table() {
  if (!data_.is_pipe() || !settings_.relabels) return;
  kernel::RowStore& all = kept_.emplace_back();
  for (std::size_t next = 0; next < table().batches();) {
    for (const datasets::Batch& batch : table().read_shared(next)) {
      const kernel::RowStore more =
          labelled_rows(batch, [&](std::size_t row) { return class_of(batch.labels[row]); });
      std::ranges::copy(more.pairs, std::back_inserter(all.pairs));
      std::ranges::copy(more.sizes, std::back_inserter(all.sizes));
      std::ranges::copy(more.labels, std::back_inserter(all.labels));
      ++next;
    }
  }
  for (kept_pairs_ += all.pairs.size(); kept_pairs_ - kept_[0].pairs.size() >= min_kept_pairs;
       kept_.pop_front())
    kept_pairs_ -= kept_[0].pairs.size();
}

void Feed::revisit(const std::function<void(const kernel::Rows&)>& visit) const {
  const Cluster& cluster = context_.cluster();
  for (std::size_t at = cluster.rank(); at < kept_.size(); at += cluster.size())
    visit(kept_[at].rows());
  if (data_.is_pipe()) return;
  datasets::Target target;
  target.classes = state_.classes;
  datasets::Truth truth_of(target, table());
  table().read_share([&](const datasets::Batch& batch) {
    const auto class_in = [&](std::size_t row) {
      return truth_of(batch.labels[row], batch.places[row]);
    };
    visit(labelled_rows(batch, class_in).rows());
  });
}

void Feed::add(const datasets::Batch& batch, std::size_t first, std::size_t end,
               EncodedBatch& encoded) {
  std::vector<std::uint32_t> rows;
  for (auto row = static_cast<std::uint32_t>(first); row < end; ++row) {
    if (data_.partition()(batch.first_row + row) != datasets::Part::training) continue;
    const int own = batch.labels.empty() ? -1 : class_of(batch.labels[row]);
    if (settings_.supervised && own < 0) continue;
    rows.push_back(row);
    encoded.classes.push_back(own);
    encoded.numbers.push_back(rows_before_ + batch.first_row + row + 1);
  }
  kernel::RowStore& store = encoded.rows;
  std::size_t kept = store.sizes.size();
  state_.warnings += encoder_.append(batch, rows, context_.device().threads, store);

  // A row of zeros would resonate with any category, and wipe it out.
  const std::size_t width = encoder_.width();
  for (std::size_t at = kept; at < store.sizes.size(); ++at) {
    state_.empty += store.sizes[at] == 0 ? 1 : 0;
    if (store.sizes[at] == 0) continue;
    if (kept < at) std::copy_n(&store.pairs[at * width], width, &store.pairs[kept * width]);
    store.sizes[kept] = store.sizes[at];
    store.labels[kept] = settings_.supervised ? encoded.classes[at] : 0;
    encoded.classes[kept] = encoded.classes[at];
    encoded.numbers[kept++] = encoded.numbers[at];
  }
  store.pairs.resize(kept * width);
  for (auto* values : {&store.sizes, &store.labels, &encoded.classes}) values->resize(kept);
  encoded.numbers.resize(kept);
}

EncodedBatch Feed::take(std::size_t most) {
  EncodedBatch encoded;
  if (data_.is_pipe() && state_.row == table().rows()) {
    std::array has_come{data_.batch_has_come() ? 1 : 0};
    context_.cluster().broadcast(host_view(has_come));
    state_.has_ended = has_come[0] == 1 && !next_table();
  }
  const std::uint64_t end = std::min<std::uint64_t>(state_.row + most, table().rows());
  encoded.rows.pairs.reserve((end - state_.row) * encoder_.width());
  while (state_.row < end) {
    if (parsed_.empty())
      std::ranges::move(table().read_shared(table().batch_of(state_.row)),
                        std::back_inserter(parsed_));
    const datasets::Batch& batch = parsed_.front();
    const std::size_t stop = std::min<std::uint64_t>(batch.rows, end - batch.first_row);
    add(batch, state_.row - batch.first_row, stop, encoded);
    state_.row = batch.first_row + stop;
    if (stop == batch.rows) parsed_.pop_front();
  }
  if (!data_.is_pipe() && state_.row == table().rows()) state_.has_ended = true;
  return encoded;
}

void Feed::rewind(bool is_first_time) {
  if (is_first_time) {
    const std::string range = encoder_.binary ? "0 and 1"
                              : settings_.domain.empty()
                                  ? "the range of the first rows (see --domain)"
                                  : "--domain";
    context_.notices(state_.warnings.notices(table().path(), range));
    if (state_.empty > 0)
      context_.notice(
          fmt::format("training leaves out {} of only zeros; --complement yes keeps them",
                      counted(state_.empty, "row")));
  }
  if (data_.is_pipe()) return;
  parsed_.clear();
  state_.row = 0;
  state_.has_ended = false;
}

void Feed::Bookmark::fields(Archive& a) {
  a("row", row)("has_ended", has_ended)("classes", classes);
  a.at("odd").tuple(warnings.missing, warnings.clamped, warnings.unseen, unlabelled, empty);
  if (a.has("batches")) pipe.emplace();
  if (pipe) pipe->fields(a);
}

Feed::Bookmark Feed::bookmark() const {
  Bookmark now = state_;
  now.unlabelled = data_.left_out().unlabelled;
  now.pipe = data_.bookmark();
  return now;
}

void Feed::seek(const Bookmark& bookmark) {
  data_.seek(bookmark.pipe, [this] { return next_table(); });
  state_ = bookmark;
  class_places_.clear();
  store::expect(state_.row <= table().rows());
}

}  // namespace tessera::art
