-- Posts the lines of a file in turn. SERIAL in a line becomes a number that never repeats.
local bodies, sent, headers = {}, 0, { ["Content-Type"] = "application/json" }

function init(arguments)
  headers.Authorization = "Bearer " .. arguments[2]
  for line in io.lines(arguments[1]) do
    local before, after = line:match("^(.-)SERIAL(.*)$")
    bodies[#bodies + 1] = { before or line, after }
  end
end

function request()
  sent = sent + 1
  local before, after = unpack(bodies[sent % #bodies + 1])
  local body = after and before .. sent .. after or before
  return wrk.format("POST", nil, headers, body)
end
