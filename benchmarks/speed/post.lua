-- Posts the lines of a file in turn. SERIAL in a line becomes a number that never repeats.
local bodies, sent = {}, 0

function init(arguments)
  for line in io.lines(arguments[1]) do
    local before, after = line:match("^(.-)SERIAL(.*)$")
    bodies[#bodies + 1] = { before or line, after }
  end
end

function request()
  sent = sent + 1
  local before, after = unpack(bodies[sent % #bodies + 1])
  local body = after and before .. sent .. after or before
  return wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body)
end
