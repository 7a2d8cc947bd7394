// Asking for the token. Only one that the reader has accepted is remembered.

/** @import {Reader} from "./reader.js" */
import { PROMPT_MS, Refused, TOKEN_KEY, ask } from "../api.js";
import { dialog, input, part } from "../dom.js";
import { mark } from "../fields.js";

/** @param {Reader} reader */
export function askForTokenWhenNeeded(reader) {
  const [box, field] = [dialog("token-dialog"), input("token")];
  reader.addEventListener("change", () => {
    if (!reader.failure) box.close();
    if (reader.trouble !== "token" || box.open) return;
    const isOutdated = localStorage.getItem(TOKEN_KEY) !== null;
    mark(field, isOutdated ? "The token that this browser remembers no longer works." : null);
    field.value = "";
    box.showModal();
  });
  box.oncancel = (event) => event.preventDefault();
  part("token-form").onsubmit = async (event) => {
    event.preventDefault();
    const token = field.value.trim();
    const mistake = await mistakeIn(token);
    mark(field, mistake);
    if (mistake) return field.select();
    localStorage.setItem(TOKEN_KEY, token);
    await reader.catchUp();
  };
}

/** @param {string} token */
async function mistakeIn(token) {
  const wrong = "This token is wrong. It is `token` under [http] in site.toml, or PLILS_TOKEN.";
  // A header can hold no other characters, and nor can a site's token.
  if (!/^[ -~]+$/.test(token)) return wrong;
  try {
    await ask("page", { token, patience_ms: PROMPT_MS });
    return null;
  } catch (failure) {
    if (!(failure instanceof Refused)) return "The reader does not answer. Try again.";
    return failure.status === 401 ? wrong : failure.message;
  }
}
