// Compiling a formula for a GPU, which needs none, and the cache of what was compiled.
#include "kernels/enclosure/compiled.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::kernels {
namespace {

TEST(CompiledFormula, IsCachedAndADamagedCopyIsNotUsed) {
#if TESSERA_HAS_CUDA
  const test::Scratch caches;
  setenv("XDG_CACHE_HOME", caches.folder().c_str(), 1);
  const Source x{0, 0, 1};
  const Program<double> program{{{.op = Op::variable, .to = x, .serves = 1, .radius = {1, 1}},
                                 {.op = Op::tan, .to = x, .a = x, .b = x, .serves = 1},
                                 {.op = Op::output, .a = x, .serves = 1}},
                                1,
                                1,
                                1};
  ModuleRecipe recipe{source_of(program, {}), rule_headers(), 90};
  EXPECT_EQ(cached_image(recipe), "");
  const std::string image = compile_image(recipe);
  EXPECT_THAT(image, testing::StartsWith("\177ELF"));
  EXPECT_TRUE(cached_image(recipe) == image);

  test::flip_bit(test::fs::directory_iterator(caches / "tessera")->path(), 100);
  EXPECT_EQ(cached_image(recipe), "");
  setenv("XDG_CACHE_HOME", caches.write("a file", "").c_str(), 1);
  EXPECT_TRUE(compile_image(recipe) == image);

  recipe.capability = 91;  // of no card that NVRTC knows
  const std::string portable = compile_image(recipe);
  EXPECT_THAT(portable, testing::HasSubstr(".target sm_90"));
  if (const GpuScan scan = scan_gpus(); !scan.visible.empty() && scan.visible[0].capability >= 90) {
    const auto gpu = Gpu::open(0);
    EXPECT_NO_THROW(Module(portable, "enclose"));
  }
#else
  GTEST_SKIP() << "this build has no CUDA";
#endif
}

}  // namespace
}  // namespace tessera::kernels
