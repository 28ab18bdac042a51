import "./forms.js";
import "./voice.js";
import { followPage } from "./live.js";

if (document.getElementById("messages")) await import("./thread.js");
else followPage();
