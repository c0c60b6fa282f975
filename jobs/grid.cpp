#include "jobs/grid.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "core/json.hpp"
#include "core/random.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "jobs/trial_pool.hpp"

namespace tessera {
namespace {

std::string drawn_from(const Varied& varied, double unit) {
  if (!varied.range)
    return varied
        .values[static_cast<std::size_t>(unit * static_cast<double>(varied.values.size()))];
  const bool is_integer = varied.option.type == OptionType::integer;
  const auto [lower, upper, is_logarithmic] = *varied.range;
  const double end = upper + (is_integer ? 1 : 0);
  const double value =
      is_logarithmic ? lower * std::pow(end / lower, unit) : lower + (end - lower) * unit;
  if (is_integer) return fmt::format("{:.0f}", std::min(std::floor(value), upper));
  // Three digits tell the values apart, unless the range is narrow for their size.
  const double narrowness = std::max(std::abs(lower), std::abs(upper)) / (upper - lower);
  const int digits = std::min(3 + static_cast<int>(std::log10(std::max(narrowness, 1.0))), 17);
  const double rounded = parse_real(fmt::format("{:.{}g}", value, digits)).value_or(value);
  return fmt::format("{}", std::clamp(rounded, lower, upper));
}

}  // namespace

Varied::Varied(const std::string& typed, const std::vector<Option>& declared) {
  const std::size_t sign = typed.find('=');
  require(
      sign != std::string::npos,
      "--vary takes an option and its values, as in max-depth=4,6,8, not " + quoted_text(typed));
  const std::string name = replaced(split(typed, '=')[0], "_", "-"), text = typed.substr(sign + 1);
  const auto found = std::ranges::find(declared, name, &Option::name);
  require(found != declared.end() || (name != "test" && name != "holdout"),
          "--" + name + " only scores the refit, so it cannot be varied");
  if (found == declared.end())
    throw InputError(
        fmt::format("--vary: this command has no option {} that can be varied; is it {}?",
                    quoted_text(name), quoted_text(nearest(name, names_of(declared)))));
  option = *found;
  const bool is_number = option.type == OptionType::integer || option.type == OptionType::real ||
                         option.type == OptionType::widths;
  if (is_number && text.find(':') != std::string::npos) {
    parse_range(text);
    return;
  }
  std::vector<std::string> list = split(text, text.find(';') == std::string::npos ? ',' : ';');
  if (text.ends_with(';')) list.pop_back();
  for (const std::string& value : list) add(value);
}

void Varied::add(const std::string& value) {
  require(!value.empty(), fmt::format("--vary {} has an empty value", option.name));
  if (value != unset_value) Options({option}).set(option.name, value);
  require(std::ranges::count(values, value) == 0,
          fmt::format("--vary {} has {} twice", option.name, quoted_text(value)));
  values.push_back(value);
}

void Varied::parse_range(const std::string& text) {
  const std::vector<std::string> parts = split(text, ':');
  range = {parse_real(parts[0]).value_or(NAN), parse_real(parts[1]).value_or(NAN),
           parts.size() > 2};
  require(range->lower < range->upper &&
              (parts.size() == 2 || (parts.size() == 3 && parts[2] == "log" && range->lower > 0)),
          fmt::format("--vary {}: a range is LO:HI, or LO:HI:log with LO above 0, not {}",
                      option.name, quoted_text(text)));
  for (const std::string& end : {parts[0], parts[1]}) Options({option}).set(option.name, end);
  if (option.type != OptionType::integer || range->is_logarithmic ||
      range->upper - range->lower >= max_trials)
    return;
  const std::int64_t first = parse_integer(parts[0]).value_or(0);
  for (std::int64_t step = 0; step <= parse_integer(parts[1]).value_or(0) - first; ++step)
    values.push_back(std::to_string(first + step));
  range.reset();
}

std::string Varied::within(const std::filesystem::path& folder, const std::string& typed,
                           const std::vector<Option>& declared) {
  const Varied varied(typed, declared);
  if (!varied.option.is_input()) return typed;
  std::string text = varied.option.name + "=";
  for (const std::string& value : varied.values) {
    const auto [name, path] = varied.option.name_and_path(value);
    text +=
        (value == unset_value ? value : name + (folder / path).lexically_normal().string()) + ";";
  }
  return text;
}

Document Varied::shown(const std::string& value) const {
  if (value == unset_value) return Document::of(value);
  if (option.type == OptionType::flag) return Document::of(value == "true");
  if (option.type == OptionType::integer || option.type == OptionType::real ||
      option.type == OptionType::widths)
    return Document(Options({option}).set(option.name, value).record().json().at(option.name));
  return Document::of(value);
}

std::string Varied::without_folders() const {
  std::string text = option.name + "=";
  for (const std::string& value : values) {
    const auto [name, path] = option.name_and_path(value);
    std::size_t shared = path.rfind('/') + 1;
    for (const std::string& other : values) {
      const std::string theirs = other == unset_value ? path : option.name_and_path(other).second;
      const std::size_t alike = std::ranges::mismatch(path, theirs).in1 - path.begin();
      shared = std::min(shared, path.substr(0, alike).rfind('/') + 1);
    }
    text += name + path.substr(shared) + ";";
  }
  return text;
}

Grid::Grid(const std::vector<std::string>& typed, const std::vector<Option>& declared,
           std::optional<std::size_t> samples, std::uint64_t seed) {
  double combinations = 1;
  for (const std::string& one : typed) {
    Varied next(one, declared);
    require(!varies(next.option.name), "--vary names " + next.option.name + " twice");
    require(samples || !next.range,
            fmt::format("--vary {} is a range, which needs --random N; or else list its values",
                        next.option.name));
    combinations *= next.range ? HUGE_VAL : static_cast<double>(next.values.size());
    varied.push_back(std::move(next));
  }
  require(!samples || !varied.empty(), "--random draws the values of --vary, so it needs that");
  if (samples && combinations > 0x1p40) {
    draw(*samples, seed);
    return;
  }
  require(
      samples || combinations <= max_trials,
      fmt::format("the grid has {:.0f} settings, and a sweep takes {}; sample it with --random N",
                  combinations, format_count(max_trials)));
  const auto all = static_cast<std::uint64_t>(combinations);
  const Permutation order({seed}, Purpose::sample, 1, all);
  std::set<std::uint64_t> chosen;
  for (std::uint64_t i = 0; i < std::min<std::uint64_t>(samples.value_or(all), all); ++i)
    chosen.insert(order(i));
  for (const std::uint64_t number : chosen) settings.push_back(combination(number));
}

std::vector<std::string> Grid::combination(std::uint64_t number) const {
  std::vector<std::string> setting(varied.size());
  for (std::size_t i = varied.size(); i-- > 0; number /= varied[i].values.size())
    setting[i] = varied[i].values[number % varied[i].values.size()];
  return setting;
}

// The ranges may hold fewer settings than are asked for, so the attempts are bounded.
void Grid::draw(std::size_t samples, std::uint64_t seed) {
  std::set<std::vector<std::string>> seen;
  for (std::uint64_t attempt = 0; settings.size() < samples && attempt < 20 * samples; ++attempt) {
    std::vector<std::string> setting;
    setting.reserve(varied.size());
    for (std::uint32_t i = 0; i < varied.size(); ++i)
      setting.push_back(
          drawn_from(varied[i], Random{seed}(Purpose::sample, 2 + i, attempt).v[0] * 0x1p-32));
    if (seen.insert(setting).second) settings.push_back(std::move(setting));
  }
}

void Grid::place_files(const std::vector<std::string>& paths) {
  for (std::size_t i = 0; i < varied.size(); ++i) {
    for (const std::string& value : varied[i].values) {
      if (!varied[i].option.is_input() || value == unset_value) continue;
      require(files_.size() < paths.size(), "--varied-file lacks a file that --vary lists");
      files_.try_emplace({i, value}, paths[files_.size()]);
    }
  }
  require(files_.size() == paths.size(), "--varied-file has a file that --vary does not list");
}

Options Grid::apply(Options options, std::size_t setting) const {
  for (std::size_t i = 0; i < varied.size(); ++i) {
    const Option& option = varied[i].option;
    const std::string& value = settings[setting][i];
    options.clear(option.name);
    if (value != unset_value)
      options.set(option.name, option.is_input() ? files_.at({i, value}) : value);
  }
  return options;
}

bool Grid::varies(const std::string& name) const {
  return std::ranges::any_of(varied, [&](const Varied& one) { return one.option.name == name; });
}

}  // namespace tessera
