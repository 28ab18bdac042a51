import "./forms.js";
import "./model-lists.js";
import "./voice.js";
import { followPage } from "./live.js";

if (!document.getElementById("messages")) followPage(); // or thread.js follows it
