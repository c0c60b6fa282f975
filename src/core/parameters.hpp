// Typed parameters. A struct declares each member once, in `void declare(Declarer&)`, with its
// option's name, help and bounds; the member's initial value is the default. Flags, job files,
// checkpoints and Python's arguments all derive from that declaration.
//
//     struct Parameters {
//       int trees = 100;
//       std::optional<double> rate;  // It has no default.
//       void declare(Declarer& d) {
//         d("trees", trees, "N", "Number of trees.").at_most(100000);
//         d("rate", rate, "X", "Learning rate.").positive();
//       }
//     };
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace tessera {

enum class OptionType : std::uint8_t {
  flag,
  integer,
  real,
  size,    // A number of bytes, such as 512M.
  widths,  // A positive number, or a list of them, each perhaps after NAME=.
  text,
  texts,   // The option may be given several times.
  choice,  // One of the words in `value_name`, which are separated by '|'.
  input,   // A file to read. A job is known by its content, not by its path.
  inputs,
  path,  // A file or folder to write.
};

// It is std::monostate where an option has no value.
using OptionValue =
    std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<std::string>>;

// Returns the value as a user would type it.
std::string text_of(const OptionValue& value);

// The items of an option of type `widths`. A name may be empty.
using Widths = std::vector<std::pair<std::string, double>>;

struct Option {
  enum class Role : std::uint8_t { none, output, trial, start_model, goal };
  // Returns the other files that reading an input leads to, and throws nothing.
  using Links = std::vector<std::string> (*)(const std::string& path);

  // An integer is at least 1, and a real is any finite number, unless these say otherwise.
  Option& at_least(double bound);
  Option& at_most(double bound);
  Option& range(double lower, double upper);
  Option& positive();
  Option& fraction();  // From 0 to below 1.
  Option& as(OptionType other);
  Option& input();
  Option& named();  // Each of its files may follow a name, as in NAME=FILE.
  Option& linking(Links links);
  Option& argument();  // It is positional, and required unless `value_name` is in brackets.
  Option& output();    // It is -o, the file that the command writes.
  Option& with_role(Role own);
  Option& may_change();     // A checkpoint may resume under another value.
  Option& may_advance();    // The same, but it defines the job, which decides if it can go on.
  Option& kept_by_model();  // Training that goes on from a model cannot change it.

  [[nodiscard]] bool is_input() const {
    return type == OptionType::input || type == OptionType::inputs;
  }
  // An input's value as its name, with the `=` or else empty, and its path.
  [[nodiscard]] std::pair<std::string, std::string> name_and_path(const std::string& value) const;
  [[nodiscard]] bool is_required() const { return positional && !value_name.starts_with('['); }
  // The default as a user would type it, or nothing.
  [[nodiscard]] std::string default_text() const { return text_of(default_value); }

  std::string name;  // It has no leading dashes.
  OptionType type = OptionType::text;
  std::string value_name = {}, help = {}, group = {};
  OptionValue default_value = {};
  std::optional<double> min = {}, max = {};
  bool excludes_min = false, is_fraction = false;
  bool positional = false, defines_job = true, can_advance = false, is_kept_by_model = false;
  Role role = Role::none;
  bool is_named = false;
  Links linked_files = nullptr;
};

// As Option::name_and_path, for an option that is `named`.
std::pair<std::string, std::string> split_name(const std::string& value);

// An input that lies in a program's memory. It goes by a name such as <data> in place of a path.
class Borrowed {
 public:
  virtual ~Borrowed() = default;
  [[nodiscard]] virtual std::string digest() const = 0;
};

using BorrowedInputs = std::map<std::string, std::shared_ptr<const Borrowed>>;

bool is_borrowed_name(const std::string& path);

// What a reader must know of a job beside its options.
struct InputContext {
  BorrowedInputs borrowed_inputs;
  // A job that began under Tessera 0.1.0 has a saved state in terms of that release's columns and
  // bins, so it keeps them to its end.
  bool is_first_revision = false;
};

// A type whose option is text in a syntax of its own. `parse` throws InputError.
template <class T>
concept ParsedText = requires(const T& value) {
  { T::parse(std::string()) } -> std::same_as<T>;
  { value.text() } -> std::same_as<std::string>;
};

// Collects a struct's options, each with its member's present value and a way to assign it.
class Declarer {
 public:
  using Assign = std::function<void(const OptionValue&)>;

  // The options that follow stand under this heading in the help.
  void group(const char* heading) { group_ = heading; }

  // An empty string or list counts as not given. The reference lasts until the next declaration.
  template <class T>
  Option& operator()(const char* name, T& member, const char* value_name, const char* help) {
    return add(name, type_of(member), value_name, help, value_of(member),
               [&member](const OptionValue& value) { assign(member, value); });
  }
  Option& flag(const char* name, bool& member, const char* help);

  // The member takes the value that goes with the word.
  template <class T>
  Option& choice(const char* name, T& member,
                 const std::vector<std::pair<const char*, std::type_identity_t<T>>>& words,
                 const char* help) {
    std::string all;
    OptionValue present;
    for (const auto& [word, meaning] : words) {
      all.append(all.empty() ? "" : "|").append(word);
      if (meaning == member) present = std::string(word);
    }
    return add(name, OptionType::choice, all, help, std::move(present),
               [&member, words](const OptionValue& value) {
                 for (const auto& [word, meaning] : words) {
                   if (std::get<std::string>(value) == word) member = meaning;
                 }
               });
  }

  void context(InputContext& member) { contexts.push_back(&member); }

  std::vector<Option> options;  // Each one's `default_value` is its member's present value.
  std::vector<Assign> assigners;
  std::vector<InputContext*> contexts;

 private:
  Option& add(const char* name, OptionType type, const std::string& value_name, const char* help,
              OptionValue present, Assign assign);

  template <class T>
  static OptionType type_of(const T& /*member*/) {
    if constexpr (std::is_same_v<T, std::vector<std::string>>) return OptionType::texts;
    if constexpr (std::is_same_v<T, Widths>) return OptionType::widths;
    if constexpr (std::is_integral_v<T>) return OptionType::integer;
    return std::is_same_v<T, double> ? OptionType::real : OptionType::text;
  }
  template <class T>
  static OptionType type_of(const std::optional<T>& /*member*/) {
    return type_of(T{});
  }

  static OptionValue value_of(double member) { return member; }
  static OptionValue value_of(const std::string& member);
  static OptionValue value_of(const std::vector<std::string>& member);
  static OptionValue value_of(const Widths& member);
  static OptionValue value_of(std::integral auto member) {
    return static_cast<std::int64_t>(member);
  }
  static OptionValue value_of(const ParsedText auto& member) { return member.text(); }
  template <class T>
  static OptionValue value_of(const std::optional<T>& member) {
    return member ? value_of(*member) : OptionValue();
  }

  static void assign(double& member, const OptionValue& value);
  static void assign(std::string& member, const OptionValue& value);
  static void assign(std::vector<std::string>& member, const OptionValue& value);
  static void assign(Widths& member, const OptionValue& value);
  // No option is negative. A number beyond the member's type becomes the largest that it holds.
  template <std::integral T>
  static void assign(T& member, const OptionValue& value) {
    member = static_cast<T>(
        std::min<std::uint64_t>(std::get<std::int64_t>(value), std::numeric_limits<T>::max()));
  }
  template <ParsedText T>
  static void assign(T& member, const OptionValue& value) {
    member = T::parse(std::get<std::string>(value));
  }
  template <class T>
  static void assign(std::optional<T>& member, const OptionValue& value) {
    assign(member.emplace(), value);
  }

  std::string group_;
};

// The options that `declare` lists, with the values in `parameters` as their defaults.
template <class P>
std::vector<Option> options_of(P parameters = P(),
                               void (std::type_identity_t<P>::*declare)(Declarer&) = &P::declare) {
  Declarer declarer;
  (parameters.*declare)(declarer);
  return std::move(declarer.options);
}

// The flags, such as "--seed", whose values differ between two lists of the same options.
std::vector<std::string> differing_flags(const std::vector<Option>& one,
                                         const std::vector<Option>& other);

// The flags whose values in `parameters` are not the defaults.
template <class P>
std::vector<std::string> changed_flags(
    const P& parameters, void (std::type_identity_t<P>::*declare)(Declarer&) = &P::declare) {
  return differing_flags(options_of(parameters, declare), options_of(P(), declare));
}

// Returns a notice for each flag, which says that it does nothing `where`.
std::vector<std::string> idle_notices(const std::vector<std::string>& flags,
                                      const std::string& where);
// Throws InputError, with the first flag and the reason, if there is any.
void refuse_flags(const std::vector<std::string>& flags, const std::string& reason);

}  // namespace tessera
