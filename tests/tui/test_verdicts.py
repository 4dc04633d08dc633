"""The app gives no tick to what was not followed, and names its own keys."""

from ldsx import Options
from tests.kernels import kernel
from tests.support import EXAMPLES
from tests.tui.support import opened

STORE = '%i = "my.index"(%t) : (index) -> index\nmemref.store %v, %s[%i] : !s // ldsx: ignore'
READ = "\ngpu.barrier\n%w = memref.load %s[%t] : !s // ldsx: ignore\nmemref.store %w, %out[%t] : !global"
UNFOLLOWED = kernel(STORE + READ, arguments="%indices: memref<256xindex>, %n2: index")


def written(folder, text, name="k.mlir"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


async def test_an_incomplete_kernel_gives_its_reason_even_with_its_notes_ignored(tmp_path):
    async with opened(written(tmp_path, UNFOLLOWED)) as user:
        await user.press("!")
        assert "? incomplete" in user.rows[0] and "@k is incomplete: " in user.pane
        assert "✔" not in user.screen and "No findings" not in user.screen


async def test_a_text_with_no_kernel_gets_no_tick(tmp_path):
    async with opened(written(tmp_path, "func.func @f() {\n  return\n}\n")) as user:
        await user.press("!")
        assert "nothing was checked" in user.pane and "✔" not in user.screen


async def test_a_misspelt_value_is_refused_and_one_that_a_save_removes_is_reported(tmp_path):
    file = written(tmp_path, UNFOLLOWED)
    async with opened(file) as user:
        await user.press("w", *["down"] * 4)
        await user.type("n=4\n")
        assert "there is no %n to pin" in user.screen and "what if" not in user.rows[0]
    async with opened(file, options=Options(values=(("n2", 4),))) as user:
        file.write_text(UNFOLLOWED.replace("%n2", "%size"))
        await user.until(lambda: "there is no %n2 to pin" in user.screen)
        assert "%size" in user.code


async def test_a_message_names_a_key(tmp_path):
    raw = "%raw = gpu.dynamic_shared_memory : memref<?xi8, #lds>\n%b = arith.constant 1 : i8\nmemref.store %b, %raw[%t] : memref<?xi8, #lds>"
    async with opened(written(tmp_path, kernel(raw, buffers=""))) as user:
        assert "the w key (dynamic)" in user.pane


async def test_a_fix_in_a_compilers_cache_is_only_described(tmp_path):
    text = (EXAMPLES / "transpose.mlir").read_text()
    file = written(tmp_path, text, ".triton/cache/0A/k.mlir")
    async with opened(file) as user:
        await user.press("f")
        assert "What to write" in user.screen and "compiler's cache" in user.screen
        await user.press("enter")
    assert file.read_text() == text
