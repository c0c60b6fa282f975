// The words, numbers and signs of a Minibex file or an option's formula.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/error.hpp"

namespace tessera {

// Returns the name between backquotes, unless it is an identifier.
std::string name_in_formula(const std::string& name);

class Tokens {
 public:
  enum class Kind : std::uint8_t { name, number, sign, end };

  struct Token {
    Kind kind = Kind::end;
    std::string text;
    int line = 1;
    int column = 1;
    bool opens_line = false;
    bool is_quoted = false;  // In an option, any text between backquotes is a name, and no keyword.
  };

  // `source` is a file's path, or an option with its value.
  Tokens(std::string content, std::string source, bool is_file);

  [[nodiscard]] const Token& peek() const { return next_; }
  Token take();

  [[nodiscard]] bool at(Kind kind) const { return next_.kind == kind; }
  // `word` is a sign, or a keyword, which matches in any case.
  [[nodiscard]] bool at(std::string_view word) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);

  [[nodiscard]] InputError error(const Token& where, const std::string& problem) const;
  [[nodiscard]] InputError expected(const std::string& wanted) const;

 private:
  Token scan();
  void skip_blanks();
  void skip_comment();
  void skip_to(std::size_t position);
  [[nodiscard]] std::size_t end_of_number() const;
  [[nodiscard]] Token here() const;

  [[nodiscard]] const std::string& text() const { return *text_; }

  std::shared_ptr<const std::string> text_;  // shared, so that a copy to look ahead is cheap
  std::string source_;
  bool is_file_;
  std::size_t at_ = 0, line_start_ = 0;
  int line_ = 1;
  std::size_t ibex_comment_end_ = 0;  // Ibex may take a comment to end later than we do
  Token next_;
};

}  // namespace tessera
