-- Run after the set-up lines of docs/editors.md, with a file that has a race.
local function find(text)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search("\\V" .. text, "e") > 0, "no " .. text)
end

local function has(code)
  return vim.iter(vim.diagnostic.get(0)):find(function(each) return each.code == code end)
end

vim.cmd.edit(arg[1])
local race = assert(vim.wait(60000, function() return has("race") ~= nil end) and has("race"), "no race")
local client = vim.lsp.get_clients({ bufnr = 0 })[1]
assert(client.offset_encoding == "utf-8")

local function ask(method)
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  return client:request_sync(method, params, 60000, 0).result
end

find("%second, %wi") -- after é😋 on its line
assert(ask("textDocument/hover").contents.value:find("`%wide : index`", 1, true), "no hover")
find("gpu.func")
assert(ask("textDocument/hover").contents.value:find("65,536 B", 1, true), "no map")

vim.fn.cursor(race.lnum + 1, race.col + 1)
vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred end })
assert(vim.wait(60000, function() return vim.bo.modified and not has("race") end), "no fix")
find("gpu.barrier")

vim.api.nvim_buf_set_lines(0, race.lnum, race.lnum, false, { "%bad = arith.addf %wide, %wide : f32" })
assert(vim.wait(60000, function() return has("invalid-ir") ~= nil end), "no verifier error")

client:stop()
assert(vim.wait(10000, function() return client:is_stopped() end), "the server stayed")
io.write("done")
