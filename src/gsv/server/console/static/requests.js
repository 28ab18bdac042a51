// Talking to the kernel.

export class Refusal extends Error {
  constructor(message, status, remedy) {
    super(message);
    this.remedy = remedy;
    this.status = status;
  }
}

// A browser would send a quote in a file's name as %22, which cannot be told from those three characters.
function withExactNames(form) {
  const sent = new FormData();
  for (const [field, value] of form) {
    if (value instanceof File) sent.append(field, value, encodeURIComponent(value.name.toWellFormed()));
    else sent.append(field, value);
  }
  sent.set("escaped", "1");
  return sent;
}

export async function post(url, body) {
  let response;
  try {
    response = await fetch(url, { method: "POST", body: body instanceof FormData ? withExactNames(body) : body });
  } catch {
    throw new Error("The kernel did not answer. Check whether this went through before you try again.");
  }
  if (!response.headers.get("Content-Type")?.includes("json")) {
    throw new Refusal(`The request failed with status ${response.status}. Try again, or ask an administrator.`, response.status);
  }
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.error, response.status, answer.remedy);
  return answer;
}

export async function fetchPage(url) {
  const response = await fetch(url);
  const status = response.redirected ? 401 : response.status;
  if (status !== 200) throw new Refusal(`The page could not be loaded (status ${status}).`, status);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}
