// Asking for the token. Only one that the reader has accepted is remembered.

/** @import {Reader} from "./reader.js" */
import { PROMPT_MS, Refused, TOKEN_KEY, ask } from "../api.js";
import { dialog, input, part, setText } from "../dom.js";
import { mark } from "../fields.js";

/** @param {Reader} reader */
export function askForTokenWhenNeeded(reader) {
  const [box, field] = [dialog("token-dialog"), input("token")];
  /** Whether a viewer has opened it to give the other token, and so may close it again. */
  let isOptional = false;
  /** @type {(optional: boolean, mistake: string | null) => void} */
  const open = (optional, mistake) => {
    [isOptional, field.value, part("token-cancel").hidden] = [optional, "", !optional];
    setText(
      part("token-title"),
      optional ? "Another token lets you make changes" : "This reader needs its token",
    );
    mark(field, mistake);
    box.showModal();
  };
  reader.addEventListener("change", () => {
    if (!reader.failure && !isOptional) box.close();
    if (reader.trouble !== "token" || box.open) return;
    const isOutdated = localStorage.getItem(TOKEN_KEY) !== null;
    open(false, isOutdated ? "The token that this browser remembers no longer works." : null);
  });
  part("token-change").onclick = () => open(true, null);
  part("token-cancel").onclick = () => box.close();
  box.oncancel = (event) => {
    if (!isOptional) event.preventDefault();
  };
  part("token-form").onsubmit = async (event) => {
    event.preventDefault();
    const token = field.value.trim();
    const mistake = await mistakeIn(token);
    mark(field, mistake);
    if (mistake) return field.select();
    localStorage.setItem(TOKEN_KEY, token);
    isOptional = false;
    await reader.catchUp();
  };
}

/** @param {string} token */
async function mistakeIn(token) {
  const wrong =
    "This token is wrong. It is `token` or `view_token` under [http] in site.toml, or PLILS_TOKEN.";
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
