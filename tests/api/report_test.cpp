// `tessera report`.
#include <fmt/core.h>

#include "core/files.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Pages : public Learning {
 protected:
  std::string page(const std::string& file, const std::string& flags = "") {
    json("report " + file + " -o page.html" + flags);
    std::string text = read_file(scratch / "page.html");
    for (const char* active : {"<script", "<img", "<link", "src=\"", "href=\"http", "url(http"})
      EXPECT_THAT(text, Not(HasSubstr(active))) << file;
    return text;
  }
};

TEST_F(Pages, KeepNamesAndLabelsAsText) {
  std::string text = "<script>a</script>,\"b,\"\"&\",=c(),<img x>\n";
  for (int row = 0; row < 200; ++row)
    text += fmt::format("{},{},{},{}\n", row % 10, row % 7, row % 3,
                        row % 10 + row % 7 > 7 ? "</svg><script>" : "=1+1");
  scratch.write("rows.csv", text);
  for (const std::string kind :
       {"tree", "forest", "boost", "tsetlin", "mlp", "art", "artmap", "clique"}) {
    const std::string digest =
        json(fmt::format("train {0} rows.csv -o {0}.h5", kind)).text("/digest");
    EXPECT_THAT(page(kind + ".h5"), AllOf(HasSubstr("&lt;script&gt;a"), HasSubstr(digest),
                                          HasSubstr("tessera train " + kind)));
  }
  json("invert tree.h5 --class =1+1 --range-of rows.csv -o set.h5");
  EXPECT_THAT(page("set.h5"),
              AllOf(HasSubstr("<svg"), HasSubstr("projection"), HasSubstr("b,&quot;&amp;")));
  json("export set.h5 -o set.csv");
  EXPECT_THAT(read_file(scratch / "set.csv"), HasSubstr(",'=c()_lower"));
  EXPECT_THAT(command("predict tree.h5 rows.csv").out,
              AllOf(HasSubstr("\n'=1+1"), Not(HasSubstr("\n="))));
}

TEST_F(Pages, AreMadeOfEveryStoredKind) {
  for (const auto& entry : fs::directory_iterator(source_file("tests/stored"))) {
    if (entry.path().extension() != ".h5" || entry.path().stem().string().starts_with("table") ||
        entry.path().stem().string().starts_with("images"))
      continue;
    const std::string digest = json("info " + entry.path().string()).text("/digest");
    EXPECT_THAT(page(entry.path()), AllOf(HasSubstr(digest), HasSubstr("What was run")));
  }
  EXPECT_THAT(page(source_file("datasets/vertebral-6-30-2.onnx")), HasSubstr("30 tanh"));
}

TEST_F(Pages, GiveManyLikeColumnsOneLine) {
  json("generate patterns --rows 4 --features 256 -o rows.csv");
  json("train hopfield rows.csv -o memory.h5");
  EXPECT_THAT(page("memory.h5"), AllOf(HasSubstr("x1 to x256 (256 columns)"), HasSubstr("<svg")));
}

TEST_F(Pages, ShowAScalingStudy) {
  scratch.write("job.toml",
                "command = 'invert'\nwhere = 'x^2 + y^2 <= 1'\ndomain = 'x=-1:1,y=-1:1'\n");
  json("scale job.toml --ranks 1,2 --repeats 1 --folder study");
  EXPECT_THAT(page("study"),
              AllOf(HasSubstr("efficiency"), HasSubstr("<svg"), HasSubstr("x^2 + y^2 &lt;= 1")));
}

TEST_F(Pages, SayWhatAFileLacksOrIsNot) {
  json("invert " + source_file("datasets/ring.mbx") + " --store none -o bounds.h5");
  EXPECT_THAT(page("bounds.h5"), AllOf(HasSubstr("no boxes"), Not(HasSubstr("<svg"))));
  fs::create_directory(scratch / "empty");
  for (const auto& [line, message] : {std::pair<std::string, const char*>{"absent.h5", "absent.h5"},
                                      {"empty", "scaling study"},
                                      {source_file("datasets/iris.csv"), "not a model"},
                                      {source_file("tests/stored/table-v1.h5"), "not a model"},
                                      {"bounds.h5 -o page.png", ".html"}}) {
    const Outcome outcome = command("report " + line);
    EXPECT_EQ(outcome.status, 2) << line;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace tessera::test
